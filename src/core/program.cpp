#include "core/program.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

namespace heddle::detail {
namespace {

constexpr int kEffectInstructions = 5;

constexpr std::array<std::string_view, 6> kSinkNames{"store",   "row_sums",  "column_sums",
                                                     "largest", "sums_of_a", "sums_of_b"};

Sink transposed(Sink sink) {
  using enum Sink;
  constexpr std::array kMirrored{store, column_sums, row_sums, largest, sums_of_b, sums_of_a};
  return kMirrored.at(static_cast<std::size_t>(sink));
}

}  // namespace

Program::Program(bool has_c, std::uint8_t scales) : has_c(has_c) {
  const auto sum = push({.op = Op::sum});
  auto factor = push({.op = Op::scalar, .slot = kAlpha});
  for (std::uint8_t i = 0; i < scales; ++i) factor = push_scaled(factor, (has_c ? 1 : 0) + i);
  d = push({Op::multiply, {factor, sum}});
  if (!has_c) return;
  const auto beta = push({.op = Op::scalar, .slot = kBeta});
  const auto c = push({Op::guarded_load, {beta}, kC});
  d = push({Op::add, {d, push({Op::multiply, {beta, c}})}});
}

std::uint8_t Program::push(Node node) {
  nodes.push_back(node);
  return nodes.size() - 1;
}

std::uint8_t Program::push_scaled(std::uint8_t node, std::uint8_t slot) {
  return push({Op::multiply, {node, push({Op::guarded_load, {kAlphaNode}, slot})}});
}

bool Program::has(Sink sink) const { return std::ranges::count(effects, sink, &Effect::sink) > 0; }

bool Program::reduces() const { return std::ranges::any_of(effects, reduces_d, &Effect::sink); }

int Program::instructions() const {
  const auto of = [](Op op) { return info(op).instructions; };
  int count =
      -of(Op::multiply) - (has_c ? of(Op::guarded_load) + of(Op::multiply) + of(Op::add) : 0);
  for (const Node& node : nodes) count += of(node.op);
  for (const Effect effect : effects) count += sums_operand(effect.sink) ? 0 : kEffectInstructions;
  return count;
}

Program transposed(Program program) {
  for (Effect& effect : program.effects) effect.sink = transposed(effect.sink);
  return program;
}

std::string text(const Program& program) {
  std::string words;
  for (const auto& [op, operands, slot] : program.nodes) {
    const OpInfo& it = info(op);
    words += it.operands == 0 ? fmt::format("{}[{}];", it.name, slot)
                              : fmt::format("{}({});", it.name,
                                            fmt::join(std::span{operands}.first(it.operands), ","));
  }
  for (const auto& [sink, node] : program.effects)
    words += fmt::format("{}({});", kSinkNames.at(static_cast<std::size_t>(sink)), node);
  return words + fmt::format("d({})", program.d);
}

}  // namespace heddle::detail
