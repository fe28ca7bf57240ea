#include <fmt/format.h>

#include "codegen/source.hpp"

namespace heddle::detail {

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

KernelSource quantize_source(Type from, Type to, bool joins_rows, bool joins_columns) {
  constexpr std::string_view kQuantize = R"(#include "kernels/common/quantize.cuh"

namespace heddle::kernel::quantize {{

extern "C" __global__ void __launch_bounds__(kThreads, 2) heddle_quantize(const Arguments arguments) {{
  quantize<{}, {}, {}, {}>(arguments);
}}

}}  // namespace heddle::kernel::quantize
)";
  return {"heddle_quantize",
          fmt::format(kQuantize, name(from), name(to), joins_rows, joins_columns)};
}

KernelSource pack_source(const PackJob& job) {
  constexpr std::string_view kPack = R"(#include "kernels/common/pack.cuh"

namespace heddle::kernel::pack {{

extern "C" __global__ void __launch_bounds__(kThreads) heddle_pack(const Arguments<{}> arguments) {{
  pack(arguments);
}}

}}  // namespace heddle::kernel::pack
)";
  return {"heddle_pack",
          fmt::format(kPack, std::array{"Values", "Numbers", "Nibbles"}.at(job.index()))};
}

KernelSource segments_source() {
  return {"heddle_segments", R"(#include "kernels/common/segments.cuh"

namespace heddle::kernel {

extern "C" __global__ void __launch_bounds__(kSegmentThreads)
    heddle_segments(const SegmentArguments arguments) {
  list_segments(arguments);
}

}  // namespace heddle::kernel
)"};
}

KernelSource settle_source() {
  return {"heddle_settle", R"(#include "kernels/common/settle.cuh"

namespace heddle::kernel {

extern "C" __global__ void __launch_bounds__(kSettleThreads)
    heddle_settle(const SettleArguments arguments) {
  settle(arguments);
}

}  // namespace heddle::kernel
)"};
}

KernelSource flag_helper_source() {
  return {"heddle_flag", R"(#include "kernels/common/settle.cuh"

namespace heddle::kernel {

extern "C" __global__ void heddle_flag(const HelperArguments arguments) { help(arguments); }

}  // namespace heddle::kernel
)"};
}

KernelSource idle_source() {
  return {"heddle_idle", R"(extern "C" __global__ void heddle_idle(int /*unused*/) {})"};
}

}  // namespace heddle::detail
