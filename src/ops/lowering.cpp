#include "ops/lowering.hpp"

#include <algorithm>
#include <tuple>

#include "core/error.hpp"

namespace heddle::detail {
namespace {

auto parts_of(const ConstView& it) {
  return std::tuple{it.data(), it.type(), it.shape(), it.strides(), it.device()};
}
auto parts_of(const Scales& it) { return std::pair{parts_of(it.values), it.block}; }

template <class T>
bool are_same(const std::optional<T>& x, const std::optional<T>& y) {
  return x && y ? parts_of(*x) == parts_of(*y) : !x && !y;
}

std::uint8_t in_epilogue(abi::Scaling scaling) { return scaling == abi::Scaling::whole_k ? 1 : 0; }

}  // namespace

Lowering::Lowering(const Epilogue& epilogue, bool has_c, abi::Scalings scaling)
    : program(has_c, in_epilogue(scaling.a) + in_epilogue(scaling.b)), scaling_(scaling) {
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
    if (++loads_ > kMaxTensors) refuse("the epilogue has more than {} inputs", kMaxTensors);
    node.slot = slot_for(term);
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
    // Alpha times A's scales is the first product that the program has.
    std::uint8_t factor = Program::kAlphaNode + 2 * in_epilogue(scaling_.a);
    if (in_epilogue(scaling_.b) != 0) factor = program.push_scaled(factor, slot_for(term));
    up_node_ = program.push({Op::multiply, {factor, program.push({.op = Op::sum, .slot = 1})}});
  }
  if (!are_same(up->view, term.view) || !are_same(up->scales, term.scales))
    refuse("the epilogue has acc_up with two different weights");
  return up_node_;
}

std::uint8_t Lowering::slot_for(const Term& input) {
  inputs.push_back(&input);
  return (program.has_c ? 1 : 0) + in_epilogue(scaling_.a) + in_epilogue(scaling_.b) +
         inputs.size() - 1;
}

void Lowering::count_term() {
  if (++terms_ > kMaxTerms) refuse("the epilogue has more than {} nodes", kMaxTerms);
}

}  // namespace heddle::detail
