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

struct Offers {
  std::vector<GpuChoice> choices;
  std::vector<std::string> reasons;  // For each kernel that has no choice.
  bool has_portable = false;

  void ask(Kernel kernel, auto plan, const Request& request, const Target& target) {
    has_portable |= kernel == Kernel::portable;
    if (request.pins.kernel != Kernel::open && request.pins.kernel != kernel) return;
    const auto offer = plan(request, target);
    choices.insert(choices.end(), offer.choices.begin(), offer.choices.end());
    if (!offer.choices.empty()) return;
    reasons.push_back(
        fmt::format("With {}, {}", text(Knobs{.kernel = kernel}), fmt::join(offer.reasons, "; ")));
  }
};

/// Whether the Hopper kernel would copy a large operand, only to multiply it by a few rows.
bool repacks_for_little(const Problem& problem) {
  const std::optional<Routes> routes = route(problem, SIZE_MAX);
  return routes && ((routes->a.scratch_offset && problem.n() <= kFewRows) ||
                    (routes->b.scratch_offset && problem.m() <= kFewRows));
}

/// The portable kernel stands in where the Hopper kernel cannot run, and competes with it where
/// reading an operand in place may be quicker.
Offers contenders_for(const Request& request, const Target& target) {
  Offers offers;
  if (architecture_of(target).is_hopper()) offers.ask(Kernel::hopper, plan_hopper, request, target);
  if (offers.choices.empty() || repacks_for_little(request.problem))
    offers.ask(Kernel::portable, plan_portable, request, target);
  return offers;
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
    const std::vector<GpuChoice> choices = contenders_for(request, target).choices;
    if (choices.empty()) continue;
    const GpuChoice& best = *std::ranges::min_element(choices, {}, microseconds_of);
    if (std::ranges::none_of(shortlist, [&](const auto& it) { return same_kernel(it, best); }))
      shortlist.push_back(best);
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
  Offers offers = contenders_for(request, target);
  auto& [choices, reasons, has_portable] = offers;
  if (choices.empty() && reasons.empty()) {
    fail(ErrorCode::unsupported, "config: with Heddle as the provider, {} has only kernel={}",
         target.model,
         architecture_of(target).is_hopper() ? "hopper and kernel=portable" : "portable");
  }
  if (choices.empty()) {
    fail(ErrorCode::unsupported, "config: '{}' cannot run {}. {}", text(pins),
         text(request.problem), fmt::join(reasons, ". "));
  }

  std::ranges::stable_sort(choices, {}, microseconds_of);
  put_shortlisted_first(choices, request, target);
  if (const auto ranked = std::ssize(choices); choices.size() < enough && !has_portable) {
    offers.ask(Kernel::portable, plan_portable, request, target);
    std::ranges::stable_sort(choices.begin() + ranked, choices.end(), {}, microseconds_of);
  }
  choices.resize(std::min(choices.size(), enough));
  for (GpuChoice& choice : choices) {
    if (auto* hopper = std::get_if<HopperChoice>(&choice)) choose_order(*hopper, request, target);
  }
  return choices;
}

}  // namespace heddle::detail
