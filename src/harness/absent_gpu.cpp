#include "harness/absent_gpu.hpp"

#include <array>

#include "core/types.hpp"
#include "ops/gemm_call.hpp"

namespace heddle::harness {

detail::Target gpu_of(const std::string& architecture) {
  return {"the GPU", architecture, 132, 50 << 20, std::int64_t{80} << 30};
}

detail::Request request_for(const Case& problem, GemmOptions options) {
  alignas(detail::kMaxAlignment) static std::array<std::byte, detail::kMaxAlignment> memory;
  const auto view = [](const Layout& layout) {
    return layout.view(&memory.at(detail::bytes_of(layout.type, layout.offset)), Device::cpu());
  };
  if (problem.c) options.c = view(*problem.c);
  return detail::GemmCall{view(problem.a), view(problem.b), view(problem.d), options}.request;
}

}  // namespace heddle::harness
