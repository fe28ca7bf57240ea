#include "harness/absent_gpu.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>

#include "core/error.hpp"
#include "core/types.hpp"
#include "harness/outline.hpp"
#include "ops/gemm_call.hpp"

namespace heddle::harness {
namespace {

struct UsualGpu {
  std::string_view architecture;
  int processors;
  std::int64_t l2_mebibytes;
};

constexpr UsualGpu kH100{"sm_90a", 132, 50};
constexpr std::array kUsualGpus{
    UsualGpu{"sm_80", 108, 40},  // A100
    UsualGpu{"sm_86", 84, 6},    // A40
    UsualGpu{"sm_87", 16, 4},    // Jetson AGX Orin
    UsualGpu{"sm_89", 142, 96},  // L40S
    kH100,
    UsualGpu{"sm_100", 148, 126},  // B200
    UsualGpu{"sm_103", 148, 126},  // B300
    UsualGpu{"sm_110", 20, 32},    // Jetson AGX Thor
    UsualGpu{"sm_120", 170, 96},   // RTX 5090
    UsualGpu{"sm_121", 48, 24},    // GB10
    UsualGpu{"gfx90a", 110, 8},    // One die of an MI250X
    UsualGpu{"gfx942", 304, 32},   // MI300X
    UsualGpu{"gfx950", 256, 32},   // MI355X
};

}  // namespace

detail::Target gpu_of(const std::string& architecture) {
  const auto* found = std::ranges::find(kUsualGpus, architecture, &UsualGpu::architecture);
  const UsualGpu& usual = found != kUsualGpus.end() ? *found : kH100;
  return {"the GPU", architecture, usual.processors, usual.l2_mebibytes << 20,
          std::int64_t{80} << 30};
}

detail::Target known_gpu(const std::string& architecture) {
  std::string wanted = boost::to_lower_copy(architecture);
  if (wanted == "sm_90") wanted = kH100.architecture;
  std::vector<std::string_view> names;
  for (const UsualGpu& usual : kUsualGpus) {
    if (usual.architecture == wanted) return gpu_of(wanted);
    names.push_back(usual.architecture);
  }
  detail::refuse("the architecture is '{}', which is not one of {}", architecture,
                 fmt::join(names, ", "));
}

detail::Request request_for(const Case& problem, GemmOptions options,
                            const detail::Target& target) {
  const Outline it{problem, std::move(options), Device::cpu(), target};
  return detail::GemmCall{it.a, it.b, it.d, it.options}.request;
}

}  // namespace heddle::harness
