#include "ops/lowering.hpp"

#include <algorithm>
#include <tuple>

#include "core/error.hpp"

namespace heddle::detail {
namespace {

bool same_weights(const std::optional<ConstView>& x, const std::optional<ConstView>& y) {
  const auto parts = [](const ConstView& it) {
    return std::tuple{it.data(), it.type(), it.shape(), it.strides(), it.device()};
  };
  return x && y ? parts(*x) == parts(*y) : !x && !y;
}

}  // namespace

Lowering::Lowering(const Epilogue& epilogue, bool has_c) : program(has_c) {
  bool has_d = false;
  for (const Result& result : epilogue) {
    const auto& [sink, value, target] = outcome_of(result);
    const std::uint8_t node = value ? node_of(*value) : 0;
    if (!target) {
      if (std::exchange(has_d, true))
        refuse("the epilogue gives D twice; use store for a second matrix");
      program.d = node;
      continue;
    }
    if (outputs.size() == kMaxTensors)
      refuse("the epilogue has more than {} outputs besides D", kMaxTensors);
    outputs.push_back(&*target);
    program.effects.push_back({sink, node});
  }
}

std::uint8_t Lowering::node_of(const Term& term) {
  if (term.op == Op::sum) return node_of_sum(term);
  const auto known =
      std::ranges::find_if(known_, [&](const auto& it) { return it.first == &term; });
  if (known != known_.end()) return known->second;

  count_term();
  Node node{term.op};
  for (std::size_t i = 0; i < info(term.op).operands; ++i)
    node.operands.at(i) = node_of(*term.operands.at(i));
  if (term.op == Op::scalar) {
    node.slot = program.scalars++;
    constants.push_back(term.value);
  } else if (term.op == Op::load) {
    if (inputs.size() == kMaxTensors) refuse("the epilogue has more than {} inputs", kMaxTensors);
    node.slot = inputs.size() + (program.has_c ? 1 : 0);
    inputs.push_back(&term);
  }
  return known_.emplace_back(&term, program.push(node)).second;
}

std::uint8_t Lowering::node_of_sum(const Term& term) {
  if (!term.up) {
    if (!std::exchange(uses_acc_, true)) count_term();
    return acc_;
  }
  if (up == nullptr) {
    if (program.has_c)
      refuse("the epilogue has acc_up, so there can be no C; add it with per_element");
    count_term();
    up = &term;
    program.halves = 2;
    up_node_ = program.push(
        {Op::multiply, {Program::kAlphaNode, program.push({.op = Op::sum, .slot = 1})}});
  }
  if (!same_weights(up->view, term.view))
    refuse("the epilogue has acc_up with two different weights");
  return up_node_;
}

void Lowering::count_term() {
  if (++terms_ > kMaxTerms) refuse("the epilogue has more than {} nodes", kMaxTerms);
}

}  // namespace heddle::detail
