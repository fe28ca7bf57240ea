// Generates the three things that a template cannot say: the configuration's value, the epilogue's
// expression, and the matrix instruction, which names every register of its result.

#include "codegen/source.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

namespace heddle::detail {
namespace {

using namespace fmt::literals;
using abi::hopper::Transfer;

constexpr std::string_view kEpilogue = R"(struct Epilogue {{
  using Output = {output};
  static float apply(const EpilogueArguments& arguments, float sum,
                     [[maybe_unused]] const Position& at) {{
{nodes}    return v{last};
  }}
}};
)";

constexpr std::string_view kMma = R"(struct Mma {{
  static void issue(float (&sums)[{count}], u64 left, u64 right) {{
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n{width}k16.f32.{type}.{type}"
        " {{{registers}}}, %{count}, %{right}, 1, 1, 1, {left_transposed:d}, {right_transposed:d};"
        : {constraints}
        : "l"(left), "l"(right));
  }}
}};
)";

constexpr std::string_view kHopper = R"(#include "kernels/hopper/gemm.cuh"

namespace heddle::kernel::hopper {{

constexpr Config kConfig{{{a}, {b}, {d}, {stages}, {ping_pong}, {swap}, {defers}}};

{mma}
{epilogue}
extern "C" __global__ void __launch_bounds__(kThreads, 1)
    {entry}(const __grid_constant__ Arguments arguments) {{
  gemm<kConfig, Mma, Epilogue>(arguments);
}}

}}  // namespace heddle::kernel::hopper
)";

std::string epilogue_code(const Problem& problem) {
  std::string nodes;
  int index = 0;
  for (const Node& node : problem.epilogue.nodes()) {
    const Type type = node.op == Op::load ? problem.tensors.at(node.slot).type : Type::f32;
    const std::string value =
        fmt::format(fmt::runtime(kOpCode.at(static_cast<std::size_t>(node.op))),
                    "x"_a = fmt::format("v{}", node.x), "y"_a = fmt::format("v{}", node.y),
                    "slot"_a = node.slot, "type"_a = name(type));
    nodes += fmt::format("    const float v{} = {};\n", index++, value);
  }
  return fmt::format(fmt::runtime(kEpilogue), "output"_a = name(problem.d.type), "nodes"_a = nodes,
                     "last"_a = index - 1);
}

std::string mma_code(const abi::hopper::Config& config, Type input) {
  const abi::u32 count = config.right().extent / 2;
  std::vector<std::string> registers;
  std::vector<std::string> constraints;
  for (abi::u32 i = 0; i < count; ++i) {
    registers.push_back(fmt::format("%{}", i));
    constraints.push_back(fmt::format(R"("+f"(sums[{}]))", i));
  }
  return fmt::format(
      fmt::runtime(kMma), "count"_a = count, "right"_a = count + 1, "width"_a = 2 * count,
      "type"_a = name(input), "registers"_a = fmt::join(registers, ", "),
      "constraints"_a = fmt::join(constraints, ", "), "left_transposed"_a = !config.left().k_major,
      "right_transposed"_a = !config.right().k_major);
}

std::string_view code(Transfer transfer) {
  return transfer == Transfer::tma ? "Transfer::tma" : "Transfer::elements";
}

std::string code(const abi::hopper::Operand& operand) {
  return fmt::format("{{{}, {}, {}, {}}}", operand.extent, operand.k_major, operand.sharers,
                     code(operand.transfer));
}

std::string code(const abi::hopper::Output& output) {
  return fmt::format("{{{}, {}, {}}}", output.element_bytes, output.row_major,
                     code(output.transfer));
}

}  // namespace

KernelSource common_source(std::string_view name) {
  return {fmt::format("heddle_{}", name), fmt::format("#include \"kernels/common/{}.cu\"\n", name)};
}

KernelSource hopper_source(const abi::hopper::Config& config, const Problem& problem) {
  // The name is what a profiler shows.
  const abi::TileShape tile = config.tile();
  const std::string entry =
      fmt::format("heddle_hopper_{}_{}x{}_{}_{}x{}", name(problem.a.type), tile.m, tile.n,
                  config.ping_pong ? "pingpong" : "cooperative", tile.cluster_m, tile.cluster_n);
  return {entry,
          fmt::format(fmt::runtime(kHopper), "a"_a = code(config.a), "b"_a = code(config.b),
                      "d"_a = code(config.d), "stages"_a = config.stages,
                      "ping_pong"_a = config.ping_pong, "swap"_a = config.swap,
                      "defers"_a = config.defers_stores, "mma"_a = mma_code(config, problem.a.type),
                      "epilogue"_a = epilogue_code(problem), "entry"_a = entry)};
}

}  // namespace heddle::detail
