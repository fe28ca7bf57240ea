#include "python/binding/epilogue.hpp"

#include "core/types.hpp"
#include "python/binding/operands.hpp"

namespace heddle::python {
namespace {

using detail::Op;
using detail::Per;
using detail::Sink;
using detail::Term;

constexpr std::array kTargetNames{"store's target",      "row_sums' target",
                                  "column_sums' target", "largest_magnitude's target",
                                  "sums_of_a's target",  "sums_of_b's target"};

Term load_of(const Array& array, const Frame& frame, std::int64_t call) {
  const bool by_row = array.rows() == frame.rows();
  const bool by_column = array.columns() == frame.columns();
  const bool is_mask = array.element->name == "bool";
  return {.op = Op::load,
          .view = frame.view(array, is_mask ? Type::i8 : array.type(), call),
          .per = by_row      ? (by_column ? Per::element : Per::row)
                 : by_column ? Per::column
                             : Per::matrix};
}

}  // namespace

FramedEpilogue::FramedEpilogue(std::vector<Output> outputs) : outputs_(std::move(outputs)) {
  for (const Output& output : outputs_) {
    if (output.value) list(*output.value);
  }
}

void FramedEpilogue::list(const Node& node) {
  if (places_.contains(&node)) return;
  for (const auto& operand : node.operands) list(*operand);
  // An array that is used twice is loaded once.
  const auto same = std::ranges::find_if(steps_, [&](const Step& it) {
    return node.op == Op::load && it.node->op == Op::load && it.node->array.is(node.array) &&
           it.node->is_bias == node.is_bias;
  });
  places_.emplace(&node, same - steps_.begin());
  if (same == steps_.end()) steps_.push_back({&node});
  // The library has the exact limit. This one only bounds the search above.
  if (steps_.size() > 2 * detail::kMaxTerms)
    refuse("the epilogue has more than {} nodes", detail::kMaxTerms);
}

bool FramedEpilogue::halves_b() const {
  return std::ranges::any_of(steps_, [](const Step& it) { return it.node->up && !it.node->array; });
}

bool FramedEpilogue::sums_b() const {
  return std::ranges::count(outputs_, Sink::sums_of_b, &Output::sink) > 0;
}

void FramedEpilogue::take_arrays(Call& call, Frame& frame, const Dims& result_shape) {
  for (auto& [node, array, scales] : steps_) {
    if (!node->array) continue;
    if (node->up) {
      Array weights = take_operand(call, node->array, "acc_up's weights");
      if (weights.rank() == 1) weights.add_axis(0);
      array = &frame.add_matrices(std::move(weights), Frame::Rows::its_own);
      scales = take_scales(call, frame, node->scales, "acc_up's scales", GemmOperand::b);
    } else if (node->is_bias) {
      array = &frame.add_vectors(call.take(node->array, "bias"), Per::column);
    } else {
      array = &frame.add_like_result(call.take(node->array, "an array of the epilogue"));
    }
  }
  for (const auto& [sink, value, target] : outputs_) {
    const char* name = kTargetNames.at(static_cast<std::size_t>(sink));
    targets_.push_back(
        !target ? nullptr
        : sink == Sink::store
            ? &frame.add_like_result(take_output(call, target, name, result_shape))
            : &frame.add_vectors(call.take(target, name, Call::Use::written), per_of(sink)));
  }
}

void FramedEpilogue::require_integers() const {
  for (const auto& [node, array, scales] : steps_) {
    if (node->op != Op::load || !array->element->type || detail::info(array->type()).integer())
      continue;
    detail::fail(ErrorCode::unsupported,
                 "{} is {}, but the result is int32; give it integers, or set out_dtype",
                 array->name, array->element->name);
  }
}

Epilogue FramedEpilogue::lowered(const Frame& frame, std::int64_t call, bool tf32) const {
  std::vector<std::shared_ptr<const Term>> terms;
  for (const auto& [node, array, scales] : steps_) {
    Term term{.op = node->op, .depth = node->depth, .value = node->value, .up = node->up};
    for (std::size_t i = 0; i < node->operands.size(); ++i)
      term.operands.at(i) = terms[places_.at(node->operands[i].get())];
    if (node->op == Op::load) {
      term = load_of(*array, frame, call);
    } else if (array != nullptr) {
      term.view = operand_view(*array, frame, call, tf32);
      term.scales = scales_for(*array, scales, GemmOperand::b, frame, call);
    }
    terms.push_back(std::make_shared<const Term>(std::move(term)));
  }
  Epilogue epilogue;
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    detail::Outcome outcome{outputs_[i].sink};
    if (outputs_[i].value) outcome.value = terms[places_.at(outputs_[i].value.get())];
    if (targets_[i] != nullptr) outcome.target = frame.view(*targets_[i], call);
    epilogue.push_back(
        detail::Access::make<Result>(std::make_shared<const detail::Outcome>(std::move(outcome))));
  }
  return epilogue;
}

}  // namespace heddle::python
