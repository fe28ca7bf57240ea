#include <fmt/format.h>
#include <fmt/ranges.h>

#include <span>
#include <vector>

#include "codegen/epilogue.hpp"
#include "codegen/source.hpp"
#include "core/types.hpp"

namespace heddle::detail {
namespace {

using namespace fmt::literals;

constexpr std::string_view kWgmma =
    R"(  static void {function}(Sum (&sums)[{count}], u64 left, u64 right) {{
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n{width}k{depth}.{types}"
        " {{{registers}}}, %{count}, %{right}, {flags};"
        : {constraints}
        : "l"(left), "l"(right));
  }}
)";

constexpr std::string_view kKernel = R"(#include "kernels/hopper/gemm.cuh"

namespace heddle::kernel::hopper {{

constexpr Config kConfig{{{a}, {b},
                         {staged},
                         {stages}, {ping_pong}, {swap}, {defers}, {blocks}, {sharing}, {halves}, {chunk},
                         {signalling}, {promotes}, {scaling}}};

struct Mma {{
  using Sum = {sum};
{mma}}};

{epilogue}
struct Parameters {{
  Arguments arguments;
{up_member}{maps_member}{optional_members}  Epilogue epilogue;
}};

extern "C" __global__ void __launch_bounds__(kThreads, {blocks})
    {entry}(const __grid_constant__ Parameters all) {{
  gemm<kConfig, Mma>(all.arguments, all.{up}, {maps}, {optional_pointers}all.epilogue);
}}

}}  // namespace heddle::kernel::hopper
)";

/// A function that `adds` to the sums, or else starts them.
std::string wgmma_code(const abi::hopper::Config& config, const Problem& problem, bool adds) {
  const Type left = (config.swap ? problem.b : problem.a).type;
  const Type right = (config.swap ? problem.a : problem.b).type;
  const bool integers = left == Type::i8;
  const abi::u32 count = config.right().extent / 2;
  std::vector<std::string> registers;
  std::vector<std::string> constraints;
  for (abi::u32 i = 0; i < count; ++i) {
    registers.push_back(fmt::format("%{}", i));
    constraints.push_back(
        fmt::format(R"("{}{}"(sums[{}]))", adds ? '+' : '=', integers ? 'r' : 'f', i));
  }
  // Whether to add to the sums; for floats, two signs; for 16 bits, which operands are transposed.
  std::string flags = fmt::format("{:d}{}", adds, integers ? "" : ", 1, 1");
  if (bits(left) == 16) {
    flags += fmt::format(", {:d}, {:d}", !config.left().k_major, !config.right().k_major);
  }
  return fmt::format(
      fmt::runtime(kWgmma), "function"_a = adds ? "issue" : "start", "count"_a = count,
      "right"_a = count + 1, "width"_a = 2 * count,
      "depth"_a = abi::hopper::kMmaDepthBytes / config.a.element_bytes,
      "types"_a = integers ? "s32.s8.s8" : fmt::format("f32.{}.{}", name(left), name(right)),
      "registers"_a = fmt::join(registers, ", "), "flags"_a = flags,
      "constraints"_a = fmt::join(constraints, ", "));
}

std::string code(const abi::hopper::Operand& operand) {
  return fmt::format("{{{}, {}, {}, {}, {}}}", operand.extent, operand.element_bytes,
                     operand.k_major, operand.sharers, grouping_code(operand.grouping));
}

std::string code(const abi::hopper::StagedTensors& staged) {
  std::vector<std::string> tensors;
  for (const auto [bytes, row_major, by_tma, slot] : std::span{staged.all, staged.count()})
    tensors.push_back(fmt::format("{{{}, {}, {}, {}}}", bytes, row_major, by_tma, slot));
  return fmt::format("{{{{{}}}, {}, {}}}", fmt::join(tensors, ", "), staged.outputs, staged.inputs);
}

}  // namespace

KernelSource gemm_source(const abi::hopper::Config& config, const Problem& problem) {
  const abi::TileShape tile = config.tile();
  const std::string entry =
      fmt::format("heddle_hopper_{}_{}x{}_{}_{}x{}", inputs_name(problem), tile.m, tile.n,
                  config.ping_pong ? "pingpong" : "cooperative", tile.cluster_m, tile.cluster_n);
  const OptionalParameters optional{problem, config.signalling};
  const std::string mma = wgmma_code(config, problem, true) +
                          (config.promotes ? wgmma_code(config, problem, false) : "");
  const bool gated = config.halves == 2;
  const abi::u32 maps = config.staged.count() - 1;
  return {entry,
          fmt::format(
              fmt::runtime(kKernel), "a"_a = code(config.a), "b"_a = code(config.b),
              "staged"_a = code(config.staged), "chunk"_a = config.widest_chunk,
              "stages"_a = config.stages, "ping_pong"_a = config.ping_pong, "swap"_a = config.swap,
              "blocks"_a = config.blocks, "sharing"_a = sharing_code(config.sharing),
              "defers"_a = config.defers_stores, "mma"_a = mma, "sum"_a = name(problem.sum_type()),
              "promotes"_a = config.promotes, "scaling"_a = scaling_code(config.scaling),
              "epilogue"_a = epilogue_code(problem, config.staged), "halves"_a = config.halves,
              "up_member"_a = gated ? "  Input up;\n" : "",
              "maps_member"_a = maps > 0 ? fmt::format("  TensorMap maps[{}];\n", maps) : "",
              "maps"_a = maps > 0 ? "all.maps" : "nullptr", "up"_a = gated ? "up" : "arguments.b",
              "signalling"_a = signalling_code(config.signalling),
              "optional_members"_a = optional.members, "optional_pointers"_a = optional.pointers,
              "entry"_a = entry)};
}

}  // namespace heddle::detail
