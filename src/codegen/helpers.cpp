#include <fmt/format.h>

#include "codegen/source.hpp"

namespace heddle::detail {

std::string sharing_code(const abi::Sharing& sharing) {
  return fmt::format("{{{}, {}, {}}}", sharing.in_grid, sharing.in_cluster, sharing.serial);
}

KernelSource repack_source(const abi::RepackConfig& config) {
  constexpr std::string_view kRepack = R"(#include "kernels/common/repack.cuh"

namespace heddle::kernel {{

extern "C" __global__ void __launch_bounds__(kRepackThreads)
    heddle_repack(const RepackArguments arguments) {{
  repack<RepackConfig{{{}, {}, {}}}>(arguments);
}}

}}  // namespace heddle::kernel
)";
  return {"heddle_repack", fmt::format(kRepack, config.element_bytes, config.rows, config.across)};
}

KernelSource idle_source() {
  return {"heddle_idle", R"(extern "C" __global__ void heddle_idle(int /*unused*/) {})"};
}

}  // namespace heddle::detail
