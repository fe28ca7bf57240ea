#include "codegen/epilogue.hpp"

#include <fmt/format.h>

namespace heddle::detail {
namespace {

using namespace fmt::literals;

constexpr std::string_view kEpilogue = R"(struct Epilogue {{
  using Value = {value};
  using Output = {output};
  static Value apply(const EpilogueArguments& arguments, Value sum,
                     [[maybe_unused]] const Position& at) {{
{nodes}    return v{last};
  }}
}};
)";

}  // namespace

std::string epilogue_code(const Problem& problem) {
  const Type value = problem.epilogue_type();
  std::string nodes;
  int index = 0;
  for (const Node& node : problem.epilogue.nodes()) {
    const Type type = node.op == Op::load ? problem.tensors.at(node.slot).type : value;
    const std::string code =
        fmt::format(fmt::runtime(kOpCode.at(static_cast<std::size_t>(node.op))),
                    "x"_a = fmt::format("v{}", node.x), "y"_a = fmt::format("v{}", node.y),
                    "slot"_a = node.slot, "type"_a = name(type));
    nodes += fmt::format("    const Value v{} = {};\n", index++, code);
  }
  return fmt::format(fmt::runtime(kEpilogue), "value"_a = value == Type::i32 ? "u32" : name(value),
                     "output"_a = name(problem.d.type), "nodes"_a = nodes, "last"_a = index - 1);
}

}  // namespace heddle::detail
