#include "plan/gpu.hpp"

#include "core/architecture.hpp"
#include "core/error.hpp"

namespace heddle::detail {

std::vector<GpuChoice> plan_gpu(const Request& request, const Target& target, std::size_t enough) {
  const Knobs& pins = request.pins;
  const bool has_hopper = architecture_of(target).is_hopper();
  allow_only(pins,
             {"kernel", "tile", "warps", "stages", "schedule", "cluster", "swap", "band", "bands",
              "dies", "grid"},
             "a GPU");

  std::vector<GpuChoice> choices;
  std::vector<std::string> reasons;
  const auto ask = [&](Kernel kernel, auto plan) {
    if (pins.kernel != Kernel::open && pins.kernel != kernel) return;
    const auto offer = plan(request, target);
    choices.insert(choices.end(), offer.choices.begin(), offer.choices.end());
    reasons.push_back(
        fmt::format("With {}, {}", text(Knobs{.kernel = kernel}), fmt::join(offer.reasons, "; ")));
  };
  if (has_hopper) ask(Kernel::hopper, plan_hopper);
  if (choices.size() < enough) ask(Kernel::portable, plan_portable);

  if (reasons.empty()) {
    fail(ErrorCode::unsupported, "config: with Heddle as the provider, {} has only kernel={}",
         target.model, has_hopper ? "hopper and kernel=portable" : "portable");
  }
  if (choices.empty()) {
    fail(ErrorCode::unsupported, "config: '{}' cannot run {}. {}", text(pins),
         text(request.problem), fmt::join(reasons, ". "));
  }
  return choices;
}

}  // namespace heddle::detail
