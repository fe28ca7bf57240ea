#include "codegen/epilogue.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "codegen/source.hpp"
#include "plan/hopper_epilogue.hpp"

namespace heddle::detail {
namespace {

using namespace fmt::literals;
using abi::hopper::StagedTensors;

constexpr std::string_view kEpilogue = R"(struct Epilogue {{
  using Value = {value};
  using Output = {output};
  using Math = Operations<Lane<Value>>;
  static constexpr u32 kInputs = {inputs};
  Scalar scalars[{scalars}];
{tensors}
  [[nodiscard]] {reads}

  void fetch([[maybe_unused]] auto& vectors, [[maybe_unused]] const auto& chunks) const {{
{fetches}  }}

  template <u32 Count, class Fragment>
  [[nodiscard]] Pack<Value, Count> finish(const Fragment& fragment, u32 first) const {{
{loads}    Pack<Value, Count> results[{results}];
#pragma unroll
    for (u32 i = 0; i < Count; ++i) {{
{nodes}    }}
{deliveries}    return results[0];
  }}
}};
)";

// Told that two blocks on an SM will do, the assembler keeps several loads in flight.
constexpr std::string_view kFold = R"(#include "kernels/common/fold.cuh"

namespace heddle::kernel {{

extern "C" __global__ void __launch_bounds__(kFoldThreads, 2)
    heddle_fold(const FoldArguments arguments) {{
  fold<{0}, {1}, {2}<{3}>, {3}, {4}, {5}, {6}>(arguments);
}}

}}  // namespace heddle::kernel
)";

/// Integers are unsigned, to wrap.
std::string_view value_name(Type type) { return type == Type::i32 ? "u32" : name(type); }

std::string_view way_of(Sink sink) { return sink == Sink::largest ? "Largest" : "Total"; }

std::string steps_of(const Matrix& matrix) {
  const auto step = [](std::int64_t stride) {
    return stride == 0 ? "none" : stride == 1 ? "one" : "any";
  };
  return fmt::format("Step::{}, Step::{}", step(matrix.strides.row), step(matrix.strides.column));
}

/// Only the Hopper kernel stages D, and it holds the vectors.
bool is_held(const Problem& problem, const StagedTensors& staged, std::size_t slot) {
  return staged.bytes() > 0 && staged.place_of_input(slot) == 0 && !is_full(problem.inputs[slot]);
}

std::string fetching(const Matrix& input, std::size_t slot) {
  return fmt::format("vectors.template fetch<{0}, {1}>({2}, inputs[{2}], reads({2}), chunks)",
                     name(input.type), steps_of(input), slot);
}

/// The call that gives a run of an input.
std::string loading(const Problem& problem, const StagedTensors& staged, std::size_t slot) {
  const Matrix& input = problem.inputs[slot];
  if (is_held(problem, staged, slot)) {
    return fmt::format("fragment.template load_vector<{}, {}>({})", name(input.type),
                       steps_of(input), slot);
  }
  if (const abi::u32 tensor = staged.place_of_input(slot); tensor != 0) {
    return fmt::format("fragment.template load_staged<{}, {}>(reads({}))", name(input.type), tensor,
                       slot);
  }
  return fmt::format("load<{0}, Count, {1}>(inputs[{2}], reads({2}), fragment, first)",
                     name(input.type), steps_of(input), slot);
}

bool has_one_use(const Program& program, std::uint8_t node) {
  auto uses =
      std::ranges::count(program.effects, node, &Effect::node) + (program.d == node ? 1 : 0);
  for (const Node& it : program.nodes)
    uses += std::ranges::count(std::span{it.operands}.first(info(it.op).operands), node);
  return uses == 1;
}

/// An addition to alpha times the sum takes no instruction of its own, unless something else could
/// tell that the product was not rounded.
std::optional<std::string> fused_code(const Node& node, const Problem& problem) {
  if (node.op != Op::add || problem.epilogue_type() == Type::i32) return {};
  for (const int side : {0, 1}) {
    const Node& product = problem.epilogue.nodes[node.operands.at(side)];
    if (product.op == Op::multiply && product.operands[0] == Program::kAlphaNode &&
        has_one_use(problem.epilogue, node.operands.at(side))) {
      return fmt::format("Lane<Value>::fused(v{}, v{}, v{})", product.operands[0],
                         product.operands[1], node.operands.at(1 - side));
    }
  }
  return {};
}

std::string code(const Node& node, Type value) {
  switch (node.op) {
    case Op::sum:
      return fmt::format("static_cast<Value>(fragment.sum(first + i, {}))", node.slot);
    case Op::scalar:
      return fmt::format("scalars[{}].{}", node.slot, name(value));
    case Op::load:
    case Op::guarded_load:
      return fmt::format("convert<Value>(in{}.values[i])", node.slot);
    default:
      return fmt::format("Math::{}(v{})", info(node.op).name,
                         fmt::join(std::span{node.operands}.first(info(node.op).operands), ", v"));
  }
}

/// The statement that takes a result to its output.
std::string delivery(const Problem& problem, const StagedTensors& staged, std::size_t slot,
                     std::size_t result) {
  const Sink sink = problem.epilogue.effects[slot].sink;
  const Matrix& output = problem.outputs[slot];
  if (const abi::u32 tensor = staged.place_of_output(slot); tensor != 0) {
    return fmt::format("fragment.template store_staged<{}, {}>(results[{}])", name(output.type),
                       tensor, result);
  }
  if (sink == Sink::store) {
    return fmt::format(
        "store_runs<{}, 1>(results[{}], with_steps<{}>(outputs[{}]), fragment, first)",
        name(output.type), result, steps_of(output), slot);
  }
  return fmt::format("reduce<{}<Value>, {}, {}>(results[{}], outputs[{}], fragment, first)",
                     way_of(sink), joins_rows(sink), joins_columns(sink), result, slot);
}

/// An input is not read where the scalar that guards it is 0.
std::string reads_code(const Problem& problem) {
  const Program& program = problem.epilogue;
  std::vector<std::string> terms;
  for (const auto& [op, operands, slot] : program.nodes) {
    if (op != Op::guarded_load) continue;
    terms.push_back(fmt::format("(input != {} || scalars[{}].{} != 0)", slot,
                                program.nodes[operands[0]].slot, name(problem.epilogue_type())));
  }
  if (terms.empty()) return "static bool reads(u32 /*input*/) { return true; }";
  return fmt::format("bool reads(u32 input) const {{ return {}; }}", fmt::join(terms, " && "));
}

std::string declaration(std::string_view tensors, std::size_t count) {
  return count == 0 ? "" : fmt::format("  Tensor {}[{}];\n", tensors, count);
}

}  // namespace

std::string epilogue_code(const Problem& problem, const StagedTensors& staged) {
  const Program& program = problem.epilogue;
  std::string loads;
  std::string fetches;
  for (std::size_t slot = 0; slot < problem.inputs.size(); ++slot) {
    loads += fmt::format("    const auto in{} = {};\n", slot, loading(problem, staged, slot));
    if (is_held(problem, staged, slot))
      fetches += fmt::format("    {};\n", fetching(problem.inputs[slot], slot));
  }

  std::string nodes;
  for (std::size_t i = 0; i < program.nodes.size(); ++i) {
    nodes += fmt::format("      [[maybe_unused]] const Value v{} = {};\n", i,
                         fused_code(program.nodes[i], problem)
                             .value_or(code(program.nodes[i], problem.epilogue_type())));
  }
  std::size_t results = 0;
  const auto keep = [&](std::uint8_t node) {
    const bool may_be_blank = problem.grouping == abi::Grouping::rows;
    nodes += fmt::format("      results[{}].values[i] = {}v{};\n", results,
                         may_be_blank ? "fragment.position(0).blank ? 0 : " : "", node);
    return results++;
  };
  keep(program.d);

  // TMA may store over an input that was loaded without it.
  const bool may_overwrite = staged.outputs > 1 && Unstaged{problem, staged}.inputs > 0;
  std::string deliveries = may_overwrite ? "    fence_global_for_async();\n" : "";
  for (std::size_t slot = 0; slot < program.effects.size(); ++slot) {
    const auto [sink, node] = program.effects[slot];
    if (sums_operand(sink)) continue;
    deliveries += fmt::format("    {};\n", delivery(problem, staged, slot, keep(node)));
  }
  return fmt::format(fmt::runtime(kEpilogue), "value"_a = value_name(problem.epilogue_type()),
                     "output"_a = name(problem.d.type), "scalars"_a = program.scalars,
                     "tensors"_a = declaration("inputs", problem.inputs.size()) +
                                   declaration("outputs", problem.outputs.size()),
                     "reads"_a = reads_code(problem), "inputs"_a = problem.inputs.size(),
                     "fetches"_a = fetches, "loads"_a = loads, "results"_a = results,
                     "nodes"_a = nodes, "deliveries"_a = deliveries);
}

KernelSource fold_source(const Fold& fold) {
  return {"heddle_fold", fmt::format(kFold, name(fold.source.type), name(fold.target.type),
                                     way_of(fold.sink), value_name(info(fold.target.type).sum),
                                     fold.run(), fold.is_scaled(), fold.is_ranged())};
}

}  // namespace heddle::detail
