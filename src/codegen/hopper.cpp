#include <fmt/format.h>
#include <fmt/ranges.h>

#include <span>
#include <vector>

#include "codegen/epilogue.hpp"
#include "codegen/source.hpp"
#include "codegen/spelling.hpp"
#include "core/types.hpp"

namespace heddle::detail {
namespace {

using namespace fmt::literals;

constexpr std::string_view kWgmma =
    R"({selector}  static void {function}(Sum (&sums)[{count}], {parameters}) {{
    asm volatile(
        "wgmma.mma_async{sparse}.sync.aligned.m64n{width}k{depth}.{types}"
        " {{{registers}}}, {operands}, {flags};"
        : {constraints}
        : {inputs});
  }}
)";

/// What follows the sums, for each form of the left operand. The braces are numbers of operands.
struct WgmmaInputs {
  std::string_view parameters;
  std::string_view operands;
  std::string_view constraints;
};

WgmmaInputs inputs_for(abi::Form form) {
  if (form == abi::Form::fragments) {
    return {"const u32 (&left)[4], u64 right", "{{%{}, %{}, %{}, %{}}}, %{}",
            R"("r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right))"};
  }
  if (form == abi::Form::sparse) {
    return {"u64 left, u64 right, u32 places", "%{}, %{}, %{}, %{}",
            R"("l"(left), "l"(right), "r"(places), "n"(Selector))"};
  }
  return {"u64 left, u64 right", "%{}, %{}", R"("l"(left), "l"(right))"};
}

constexpr std::string_view kKernel = R"(#include "kernels/hopper/gemm.cuh"

namespace heddle::kernel::hopper {{

constexpr Config kConfig{{{a}, {b},
                         {staged},
                         {stages}, {ping_pong}, {swap}, {defers}, {blocks}, {sharing}, {halves}, {chunk},
                         {signalling}, {promotes}, {scaling}, {packing}}};

struct Mma {{
  using Left = {left};
  using Right = {right};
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
  const abi::Form form = config.packing.form;
  const Type right = (config.swap ? problem.a : problem.b).type;
  const Type left =
      form == abi::Form::fragments ? right : (config.swap ? problem.b : problem.a).type;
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
  if (bits(left) == 16 && form != abi::Form::fragments)
    flags += fmt::format(", {:d}", !config.left().k_major);
  if (bits(left) == 16) flags += fmt::format(", {:d}", !config.right().k_major);
  const WgmmaInputs inputs = inputs_for(form);
  const bool sparse = form == abi::Form::sparse;
  return fmt::format(
      fmt::runtime(kWgmma), "function"_a = adds ? "issue" : "start", "count"_a = count,
      "selector"_a = sparse ? "  template <u32 Selector>\n" : "", "sparse"_a = sparse ? ".sp" : "",
      "parameters"_a = inputs.parameters, "inputs"_a = inputs.constraints,
      "operands"_a = fmt::format(fmt::runtime(inputs.operands), count, count + 1, count + 2,
                                 count + 3, count + 4),
      "width"_a = 2 * count, "depth"_a = config.mma_depth(),
      "types"_a = integers ? "s32.s8.s8" : fmt::format("f32.{}.{}", name(left), name(right)),
      "registers"_a = fmt::join(registers, ", "), "flags"_a = flags,
      "constraints"_a = fmt::join(constraints, ", "));
}

std::string code(const abi::hopper::Operand& operand) {
  return fmt::format("{{{}, {}, {}, {}, {}, {}, {}}}", operand.extent, operand.element_bytes,
                     operand.k_major, operand.sharers, grouping_code(operand.grouping),
                     operand.depth_bytes, operand.k_per_element);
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
  const bool starts = config.promotes || config.packing.form == abi::Form::fragments;
  const std::string mma =
      wgmma_code(config, problem, true) + (starts ? wgmma_code(config, problem, false) : "");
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
              "packing"_a = packing_code(config.packing),
              "left"_a = name((config.swap ? problem.b : problem.a).type),
              "right"_a = name((config.swap ? problem.a : problem.b).type),
              "epilogue"_a = epilogue_code(problem, config.staged), "halves"_a = config.halves,
              "up_member"_a = gated ? "  Input up;\n" : "",
              "maps_member"_a = maps > 0 ? fmt::format("  TensorMap maps[{}];\n", maps) : "",
              "maps"_a = maps > 0 ? "all.maps" : "nullptr", "up"_a = gated ? "up" : "arguments.b",
              "signalling"_a = signalling_code(config.signalling),
              "optional_members"_a = optional.members, "optional_pointers"_a = optional.pointers,
              "entry"_a = entry)};
}

}  // namespace heddle::detail
