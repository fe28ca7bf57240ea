#include "codegen/epilogue.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <optional>
#include <span>
#include <vector>

#include "codegen/source.hpp"

namespace heddle::detail {
namespace {

using namespace fmt::literals;
using abi::hopper::StagedTensors;

constexpr std::string_view kEpilogue = R"(struct Epilogue {{
  using Value = {value};
  using Output = {output};
  using Math = Operations<Lane<Value>>;
  static constexpr u32 kResults = {count};
  struct Made {{
    Value values[kResults];
  }};
  Scalar scalars[{scalars}];
{tensors}
  [[nodiscard]] bool reads([[maybe_unused]] u32 input) const {{ return {reads}; }}
  template <class Fragment>
  [[nodiscard]] Made apply(const Fragment& fragment, u32 i) const {{
{nodes}    return {{v{results}}};
  }}
  template <class Results, class Fragment>
  void deliver([[maybe_unused]] Results& results, [[maybe_unused]] const Fragment& fragment,
               [[maybe_unused]] u32 first) const {{
{deliveries}  }}
}};
)";

constexpr std::string_view kFold = R"(#include "kernels/common/fold.cuh"

namespace heddle::kernel {{

extern "C" __global__ void __launch_bounds__(kFoldThreads)
    heddle_fold(const FoldArguments arguments) {{
  fold<{0}, {1}, {2}<{3}>, {3}>(arguments);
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

/// The place among the staged tensors of one of the epilogue's inputs or outputs.
std::optional<abi::u32> find_staged(const StagedTensors& staged, bool input, std::size_t slot) {
  const abi::u32 end = input ? staged.count() : staged.outputs;
  for (abi::u32 i = input ? staged.outputs : 1; i < end; ++i) {
    if (staged.all[i].slot == slot) return i;
  }
  return {};
}

/// An element of an input, in its own type.
std::string element(const Node& node, const Matrix& input, const StagedTensors& staged) {
  const std::string_view type = name(input.type);
  if (const auto tensor = find_staged(staged, true, node.slot)) {
    return fmt::format("reads({}) ? fragment.template load_staged<{}, {}>(i) : {}{{}}", node.slot,
                       type, *tensor, type);
  }
  if (node.op == Op::guarded_load)
    return fmt::format("guarded_load<{0}>(inputs[{1}], fragment.position(i), reads({1}))", type,
                       node.slot);
  return fmt::format("load<{}, {}>(inputs[{}], fragment.position(i))", type, steps_of(input),
                     node.slot);
}

std::string code(const Node& node, const Problem& problem, const StagedTensors& staged) {
  switch (node.op) {
    case Op::sum:
      return fmt::format("static_cast<Value>(fragment.sum(i, {}))", node.slot);
    case Op::scalar:
      return fmt::format("scalars[{}].{}", node.slot, name(problem.epilogue_type()));
    case Op::load:
    case Op::guarded_load:
      return fmt::format("static_cast<Value>(widen({}))",
                         element(node, problem.inputs.at(node.slot), staged));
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
  if (const auto tensor = find_staged(staged, false, slot)) {
    return fmt::format("fragment.template store_staged<{}, {}>(results[{}])", name(output.type),
                       *tensor, result);
  }
  if (sink == Sink::store) {
    return fmt::format(
        "store_runs<{}, 1>(results[{}].values, with_steps<{}>(outputs[{}]), fragment, first)",
        name(output.type), result, steps_of(output), slot);
  }
  return fmt::format("reduce<{}<Value>, {}, {}>(results[{}].values, outputs[{}], fragment, first)",
                     way_of(sink), joins_rows(sink), joins_columns(sink), result, slot);
}

std::string reads_code(const Problem& problem) {
  if (!problem.epilogue.has_c) return "true";
  return fmt::format("input != {} || scalars[{}].{} != 0", Program::kC, Program::kBeta,
                     name(problem.epilogue_type()));
}

std::string declaration(std::string_view tensors, std::size_t count) {
  return count == 0 ? "" : fmt::format("  Tensor {}[{}];\n", tensors, count);
}

}  // namespace

std::string epilogue_code(const Problem& problem, const StagedTensors& staged) {
  const Program& program = problem.epilogue;
  std::string nodes;
  for (std::size_t i = 0; i < program.nodes.size(); ++i)
    nodes += fmt::format("    [[maybe_unused]] const Value v{} = {};\n", i,
                         code(program.nodes[i], problem, staged));

  std::vector<int> results{program.d};
  std::string deliveries;
  for (std::size_t slot = 0; slot < program.effects.size(); ++slot) {
    const auto [sink, node] = program.effects[slot];
    if (sums_operand(sink)) continue;
    deliveries += fmt::format("    {};\n", delivery(problem, staged, slot, results.size()));
    results.push_back(node);
  }
  return fmt::format(fmt::runtime(kEpilogue), "value"_a = value_name(problem.epilogue_type()),
                     "output"_a = name(problem.d.type), "count"_a = results.size(),
                     "scalars"_a = program.scalars,
                     "tensors"_a = declaration("inputs", problem.inputs.size()) +
                                   declaration("outputs", problem.outputs.size()),
                     "reads"_a = reads_code(problem), "nodes"_a = nodes,
                     "results"_a = fmt::join(results, ", v"), "deliveries"_a = deliveries);
}

KernelSource fold_source(const Fold& fold) {
  return {"heddle_fold", fmt::format(kFold, name(fold.source.type), name(fold.target.type),
                                     way_of(fold.sink), value_name(info(fold.target.type).sum))};
}

}  // namespace heddle::detail
