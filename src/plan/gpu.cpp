#include "plan/gpu.hpp"

#include <algorithm>

#include "core/architecture.hpp"
#include "core/error.hpp"
#include "plan/chunk_order.hpp"
#include "plan/folds.hpp"
#include "plan/hopper_order.hpp"
#include "plan/shortlist.hpp"

namespace heddle::detail {
namespace {

constexpr std::int64_t kFewRows = 64;

/// The Hopper kernel would copy an operand that is too large for L2, only to multiply it by a few
/// rows. That triples the traffic, and the portable kernel can read it where it is.
bool repacking_is_wasteful(const Problem& problem, const Target& target) {
  const auto wasteful = [&](const Route& route, std::int64_t others) {
    const auto [rows, columns, batch] = route.source.shape;
    return route.scratch_offset && others * problem.batch() / batch <= kFewRows &&
           bytes_of(route.source.type, rows * columns * batch) > target.l2_bytes / 2;
  };
  const std::optional<Routes> routes = route(problem, SIZE_MAX);
  return routes && (wasteful(routes->a, problem.n()) || wasteful(routes->b, problem.m()));
}

/// The two kernels round differently if the weights are FP8, sparse or scaled by groups.
bool must_keep_to_hopper(const Request& request, const Target& target) {
  return architecture_of(target).is_hopper() && request.batch_invariant != 0 &&
         request.pins.kernel == Kernel::open &&
         (request.problem.is_fp8() || request.problem.packing.any()) &&
         hopper_multiplies(request.problem);
}

/// The kernels that the device has and the pins allow. The first that has a choice is taken.
std::vector<Kernel> kernels_for(const Request& request, const Target& target) {
  std::vector kernels{Kernel::portable};
  if (architecture_of(target).is_hopper()) {
    const bool last = repacking_is_wasteful(request.problem, target);
    kernels.insert(last ? kernels.end() : kernels.begin(), Kernel::hopper);
    if (must_keep_to_hopper(request, target)) kernels = {Kernel::hopper};
  }
  const Kernel pinned = request.pins.kernel;
  std::erase_if(kernels, [&](Kernel it) { return pinned != Kernel::open && it != pinned; });
  return kernels;
}

Offer<GpuChoice> offer_of(Kernel kernel, const Request& request, const Target& target) {
  const auto widened = [](const auto& offer) {
    return Offer<GpuChoice>{{offer.choices.begin(), offer.choices.end()}, offer.reasons};
  };
  Offer<GpuChoice> offer = kernel == Kernel::hopper ? widened(plan_hopper(request, target))
                                                    : widened(plan_portable(request, target));
  const auto straddles = [&](const GpuChoice& it) {
    return straddles_needlessly(tile_of(it), request);
  };
  if (!std::ranges::all_of(offer.choices, straddles)) std::erase_if(offer.choices, straddles);
  return offer;
}

std::vector<GpuChoice> choices_for(const Request& request, const Target& target) {
  for (const Kernel kernel : kernels_for(request, target)) {
    std::vector<GpuChoice> choices = offer_of(kernel, request, target).choices;
    if (!choices.empty()) return choices;
  }
  return {};
}

}  // namespace

Request less_reductions(Request request) {
  const std::size_t bytes = Reductions{request.problem, kLeastGranule}.scratch_bytes;
  if (bytes > request.scratch_limit) {
    fail(ErrorCode::unsupported,
         "the epilogue's reductions need {} bytes of scratch, and the limit is {}", bytes,
         request.scratch_limit);
  }
  request.scratch_limit -= bytes;
  return request;
}

Reductions reductions_for(const Request& request, const GpuChoice& choice) {
  const Request product = less_reductions(request);
  Reductions reductions{request.problem,
                        std::visit([](const auto& it) { return it.config.granule(); }, choice)};
  reductions.scratch_bytes = request.scratch_limit - product.scratch_limit;
  // Spreading changes the order of a sum with the batch and the limit.
  if (request.batch_invariant != 0) return reductions;
  const std::size_t repacked =
      std::holds_alternative<HopperChoice>(choice) ? routes_of(product).scratch_bytes : 0;
  return spread(reductions, request.scratch_limit - repacked - common(choice).deal.partial_bytes);
}

std::vector<GpuChoice> plan_gpu(const Request& whole, const Target& target, std::size_t enough) {
  // Its limit changes with m, so no shortlist has it.
  Request request = less_reductions(whole);
  pin_bands_along_chunks(request);
  const Knobs& pins = whole.pins;
  allow_only(
      pins,
      {"kernel", "tile", "instruction", "warps", "stages", "schedule", "cluster", "swap", "split",
       "parts", "cluster_k", "band", "bands", "dies", "blocks", "persistent", "grid"},
      "a GPU");
  if (whole.problem.grouping == abi::Grouping::rows && pins.bands_of == Axis::columns)
    fail(ErrorCode::unsupported, "config: with groups of rows, the bands are of rows");
  std::vector<GpuChoice> choices;
  std::vector<std::string> reasons;
  for (const Kernel kernel : kernels_for(request, target)) {
    if (choices.size() >= enough) break;
    auto [offered, why] = offer_of(kernel, request, target);
    std::ranges::stable_sort(offered, {}, cycles_of);
    if (choices.empty() && !offered.empty()) prefer_shortlist(offered, whole, target, choices_for);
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
    if (must_keep_to_hopper(request, target))
      reasons.emplace_back(
          "With batch_invariant, FP8 and packed weights take kernel=portable only if that is "
          "pinned");
    fail(ErrorCode::unsupported, "config: '{}' cannot run {}. {}", text(pins),
         text(request.problem), fmt::join(reasons, ". "));
  }

  choices.resize(std::min(choices.size(), enough));
  for (GpuChoice& choice : choices) {
    if (auto* hopper = std::get_if<HopperChoice>(&choice)) choose_order(*hopper, request, target);
    std::visit([&](auto& it) { follow_chunks(it, it.config.tile(), request); }, choice);
  }
  return choices;
}

}  // namespace heddle::detail
