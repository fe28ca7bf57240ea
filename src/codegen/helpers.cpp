#include <fmt/format.h>

#include "codegen/source.hpp"

namespace heddle::detail {

std::string sharing_code(const abi::Sharing& sharing) {
  return fmt::format("{{{}, {}, {}}}", sharing.in_grid, sharing.in_cluster, sharing.serial);
}

std::string grouping_code(abi::Grouping grouping) {
  return fmt::format("Grouping::{}", name_of(grouping));
}

std::pair<const char*, const char*> names_of(abi::portable::Instruction instruction) {
  if (instruction == abi::portable::kMfma) return {"amd/mfma", "Mfma"};
  if (instruction == abi::portable::kFma) return {"nvidia/fma", "Fma"};
  if (instruction == abi::portable::kDot) return {"nvidia/fma", "Dot"};
  return {"nvidia/mma", "MmaSync"};
}

std::string scaling_code(abi::Scalings scaling) {
  constexpr std::array kNames{"none", "whole_k", "lines", "blocks"};
  return fmt::format("{{Scaling::{}, Scaling::{}, {}}}",
                     kNames.at(static_cast<std::size_t>(scaling.a)),
                     kNames.at(static_cast<std::size_t>(scaling.b)), scaling.span);
}

std::string packing_code(abi::PackedOperand packing) {
  return fmt::format("{{Form::{}, {}, {}}}", name_of(packing.form), packing.of_b,
                     packing.zero_points);
}

std::string signalling_code(abi::Signalling signalling) {
  return fmt::format("{{{}, {}, {}}}", signalling.waits, signalling.announces,
                     signalling.of_columns);
}

OptionalParameters::OptionalParameters(const Problem& problem, abi::Signalling signalling) {
  const auto add = [&](bool used, std::string_view type, std::string_view name) {
    if (used) members += fmt::format("  {} {};\n", type, name);
    pointers += used ? fmt::format("&all.{}, ", name) : "nullptr, ";
  };
  add(problem.has_tables(), "Tables", "tables");
  add(problem.groups != 0, "Segments", "segments");
  add(signalling.any(), "Signals", "signals");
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
