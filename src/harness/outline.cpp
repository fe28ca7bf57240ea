#include "harness/outline.hpp"

#include "harness/buffer.hpp"
#include "ops/weights.hpp"
#include "runtime/registry.hpp"

namespace heddle::harness {
namespace {

View absent_view(const Layout& layout, Device device) {
  constexpr std::int64_t kNowhere = std::int64_t{1} << 60;
  const std::int64_t address = kNowhere + detail::bytes_of(layout.type, Buffer::origin_of(layout));
  return layout.view(std::bit_cast<void*>(address), device);
}

}  // namespace

Outline::Outline(const Case& problem, GemmOptions options, Device device,
                 const detail::Target& target)
    : a(absent_view(problem.a, device)),
      b(absent_view(problem.b, device)),
      d(absent_view(problem.d, device)) {
  const auto view = [&](const Layout& layout) { return absent_view(layout, device); };
  this->options = with_tensors(std::move(options), problem, view);
  if (const auto it = pack_request(problem, view)) {
    (problem.packs(GemmOperand::a) ? a : b) =
        packed
            .emplace(detail::outline_of(it->weights, it->activations, it->options, device, target))
            .view();
  }
}

std::vector<Config> candidates_for(const Case& problem, Device device, GemmOptions options) {
  const Outline it{problem, std::move(options), device, detail::processor_of(device).target()};
  return candidates(it.a, it.b, it.d, it.options);
}

Plan prepare_for(const Case& problem, Device device, GemmOptions options) {
  const Outline it{problem, std::move(options), device, detail::processor_of(device).target()};
  return prepare(it.a, it.b, it.d, it.options);
}

}  // namespace heddle::harness
