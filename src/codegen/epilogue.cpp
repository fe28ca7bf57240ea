#include "codegen/epilogue.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <span>
#include <vector>

#include "codegen/source.hpp"

namespace heddle::detail {
namespace {

using namespace fmt::literals;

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
  [[nodiscard]] Made apply(Value sum0, [[maybe_unused]] Value sum1,
                           [[maybe_unused]] const Position& at) const {{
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

std::string code(const Node& node, const Problem& problem) {
  switch (node.op) {
    case Op::sum:
      return fmt::format("sum{}", node.slot);
    case Op::scalar:
      return fmt::format("scalars[{}].{}", node.slot, name(problem.epilogue_type()));
    case Op::load: {
      const Matrix& input = problem.inputs.at(node.slot);
      return fmt::format("load<{}, Value, {}>(inputs[{}], at)", name(input.type), steps_of(input),
                         node.slot);
    }
    case Op::guarded_load:
      return fmt::format("guarded_load<{}>(inputs[{}], at, v{})",
                         name(problem.inputs.at(node.slot).type), node.slot, node.operands[0]);
    default:
      return fmt::format("Math::{}(v{})", info(node.op).name,
                         fmt::join(std::span{node.operands}.first(info(node.op).operands), ", v"));
  }
}

/// The statement that takes a result to its output.
std::string delivery(const Problem& problem, std::size_t slot, std::size_t result) {
  const Sink sink = problem.epilogue.effects[slot].sink;
  const Matrix& output = problem.outputs[slot];
  if (sink == Sink::store) {
    return fmt::format(
        "    store_runs<{}, 1>(results[{}], with_steps<{}>(outputs[{}]), fragment, first);\n",
        name(output.type), result, steps_of(output), slot);
  }
  return fmt::format("    reduce<{}<Value>, {}, {}>(results[{}], outputs[{}], fragment, first);\n",
                     way_of(sink), joins_rows(sink), joins_columns(sink), result, slot);
}

std::string declaration(std::string_view tensors, std::size_t count) {
  return count == 0 ? "" : fmt::format("  Tensor {}[{}];\n", tensors, count);
}

}  // namespace

std::string epilogue_code(const Problem& problem) {
  const Program& program = problem.epilogue;
  std::string nodes;
  for (std::size_t i = 0; i < program.nodes.size(); ++i)
    nodes += fmt::format("    [[maybe_unused]] const Value v{} = {};\n", i,
                         code(program.nodes[i], problem));

  std::vector<int> results{program.d};
  std::string deliveries;
  for (std::size_t slot = 0; slot < program.effects.size(); ++slot) {
    const auto [sink, node] = program.effects[slot];
    if (sums_operand(sink)) continue;
    deliveries += delivery(problem, slot, results.size());
    results.push_back(node);
  }
  return fmt::format(
      fmt::runtime(kEpilogue), "value"_a = value_name(problem.epilogue_type()),
      "output"_a = name(problem.d.type), "count"_a = results.size(), "scalars"_a = program.scalars,
      "tensors"_a = declaration("inputs", problem.inputs.size()) +
                    declaration("outputs", problem.outputs.size()),
      "nodes"_a = nodes, "results"_a = fmt::join(results, ", v"), "deliveries"_a = deliveries);
}

KernelSource fold_source(const Fold& fold) {
  return {"heddle_fold", fmt::format(kFold, name(fold.source.type), name(fold.target.type),
                                     way_of(fold.sink), value_name(info(fold.target.type).sum))};
}

}  // namespace heddle::detail
