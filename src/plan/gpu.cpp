#include "plan/gpu.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "core/architecture.hpp"
#include "core/error.hpp"
#include "plan/hopper_order.hpp"

namespace heddle::detail {
namespace {

constexpr std::int64_t kFewRows = 64;
constexpr std::size_t kShortlist = 22;  // With two that repack, 24 kernels.
constexpr std::int64_t kMaxShortlistedRows = 16384;

/// The values of m whose best kernels make up the shortlist, the most wanted first.
constexpr auto kAnchors = std::to_array<std::int64_t>(
    {1,    16,    32,  64,   128,  256,  512,   1024,  2048, 4096, 8192, 16384, 96,
     192,  384,   768, 1536, 3072, 6144, 12288, 48,    160,  320,  640,  1280,  2560,
     5120, 10240, 448, 896,  1792, 3584, 7168,  14336, 576,  1152, 2304, 4608});

double microseconds_of(const GpuChoice& choice) { return common(choice).microseconds; }

/// The Hopper kernel would copy an operand that is too large for L2, only to multiply it by a few
/// rows. That triples the traffic, and the portable kernel can read it where it is.
bool repacking_is_wasteful(const Problem& problem, const Target& target) {
  const auto wasteful = [&](const Route& route, std::int64_t others) {
    const auto [rows, columns, batch] = route.source.shape;
    return route.scratch_offset && others * (problem.batch() / batch) <= kFewRows &&
           bytes_of(route.source.type, rows * columns * batch) > target.l2_bytes / 2;
  };
  const std::optional<Routes> routes = route(problem, SIZE_MAX);
  return routes && (wasteful(routes->a, problem.n()) || wasteful(routes->b, problem.m()));
}

/// The kernels that the device has and the pins allow. The first that has a choice is taken.
std::vector<Kernel> kernels_for(const Request& request, const Target& target) {
  std::vector kernels{Kernel::portable};
  if (architecture_of(target).is_hopper()) {
    const bool last = repacking_is_wasteful(request.problem, target);
    kernels.insert(last ? kernels.end() : kernels.begin(), Kernel::hopper);
  }
  const Kernel pinned = request.pins.kernel;
  std::erase_if(kernels, [&](Kernel it) { return pinned != Kernel::open && it != pinned; });
  return kernels;
}

Offer<GpuChoice> offer_of(Kernel kernel, const Request& request, const Target& target) {
  const auto widened = [](const auto& offer) {
    return Offer<GpuChoice>{{offer.choices.begin(), offer.choices.end()}, offer.reasons};
  };
  return kernel == Kernel::hopper ? widened(plan_hopper(request, target))
                                  : widened(plan_portable(request, target));
}

std::optional<GpuChoice> best_for(const Request& request, const Target& target) {
  for (const Kernel kernel : kernels_for(request, target)) {
    const std::vector<GpuChoice> choices = offer_of(kernel, request, target).choices;
    if (!choices.empty()) return std::ranges::min(choices, {}, microseconds_of);
  }
  return {};
}

bool same_kernel(const GpuChoice& x, const GpuChoice& y) {
  return x.index() == y.index() &&
         std::visit([&]<class It>(const It& it) { return it.config == std::get<It>(y).config; }, x);
}

/// A server meets every m, and must not compile for each. So the kernels for one n and k are those
/// that are best at a few values of m.
std::vector<GpuChoice> shortlist_for(Request request, const Target& target) {
  std::vector<GpuChoice> shortlist;
  for (const std::int64_t m : kAnchors) {
    request.problem.a.shape.rows = request.problem.d.shape.rows = m;
    const std::optional<GpuChoice> best = best_for(request, target);
    const auto same = [&](const GpuChoice& it) { return same_kernel(it, *best); };
    if (best && std::ranges::none_of(shortlist, same)) shortlist.push_back(*best);
    if (shortlist.size() == kShortlist) break;
  }
  return shortlist;
}

void put_shortlisted_first(std::vector<GpuChoice>& choices, const Request& request,
                           const Target& target) {
  const std::int64_t m = request.problem.m();
  if (request.pins != Knobs{} || m > kMaxShortlistedRows) return;
  // So early an anchor always has its own best on the list.
  if (std::ranges::count(std::span{kAnchors}.first(kShortlist), m) > 0) return;
  const std::vector<GpuChoice> shortlist = shortlist_for(request, target);
  const auto first = std::ranges::find_first_of(choices, shortlist, same_kernel);
  if (first != choices.end()) std::rotate(choices.begin(), first, first + 1);
}

}  // namespace

std::vector<GpuChoice> plan_gpu(const Request& request, const Target& target, std::size_t enough) {
  const Knobs& pins = request.pins;
  allow_only(
      pins,
      {"kernel", "tile", "instruction", "warps", "stages", "schedule", "cluster", "swap", "split",
       "parts", "cluster_k", "band", "bands", "dies", "blocks", "persistent", "grid"},
      "a GPU");
  std::vector<GpuChoice> choices;
  std::vector<std::string> reasons;
  for (const Kernel kernel : kernels_for(request, target)) {
    if (choices.size() >= enough) break;
    auto [offered, why] = offer_of(kernel, request, target);
    std::ranges::stable_sort(offered, {}, microseconds_of);
    if (choices.empty() && !offered.empty()) put_shortlisted_first(offered, request, target);
    choices.insert(choices.end(), offered.begin(), offered.end());
    reasons.push_back(
        fmt::format("With {}, {}", text(Knobs{.kernel = kernel}), fmt::join(why, "; ")));
  }
  if (reasons.empty()) {
    fail(ErrorCode::unsupported, "config: with Heddle as the provider, {} has only kernel={}",
         target.model,
         architecture_of(target).is_hopper() ? "hopper and kernel=portable" : "portable");
  }
  if (choices.empty()) {
    fail(ErrorCode::unsupported, "config: '{}' cannot run {}. {}", text(pins),
         text(request.problem), fmt::join(reasons, ". "));
  }

  choices.resize(std::min(choices.size(), enough));
  for (GpuChoice& choice : choices) {
    if (auto* hopper = std::get_if<HopperChoice>(&choice)) choose_order(*hopper, request, target);
  }
  return choices;
}

}  // namespace heddle::detail
