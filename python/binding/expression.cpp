#include "python/binding/expression.hpp"

#include "python/binding/module.hpp"

namespace heddle::python {
namespace {

using detail::Op;
using detail::Sink;
using NodePointer = std::shared_ptr<const Node>;

NodePointer share(Node node) { return std::make_shared<const Node>(std::move(node)); }

NodePointer node_of(nb::handle value) {
  if (nb::isinstance<Expression>(value)) return nb::cast<const Expression&>(value).node;
  if (is_array(value)) return share({.op = Op::load, .array = nb::borrow(value)});
  double number = 0;
  if (!nb::try_cast(value, number)) {
    refuse_type(
        "the epilogue has a value of type {}, but each must be an expression, an array or "
        "a number",
        class_of(value));
  }
  return share({.op = Op::scalar, .value = number});
}

NodePointer combine(Op op, std::vector<NodePointer> operands) {
  std::size_t depth = 0;
  for (const NodePointer& operand : operands) depth = std::max(depth, operand->depth);
  // Refusing this early bounds the recursion of whatever walks or frees an expression.
  if (depth >= detail::kMaxTerms) refuse("the epilogue has more than {} nodes", detail::kMaxTerms);
  return share({op, std::move(operands), depth + 1});
}

template <class... Handles>
auto operation(Op op) {
  return [op](Handles... operands) { return Expression{combine(op, {node_of(operands)...})}; };
}

auto reflected(Op op) {
  return [op](nb::handle y, nb::handle x) { return operation<nb::handle, nb::handle>(op)(x, y); };
}

void define_operators(nb::class_<Expression> type) {
  using nb::handle;
  struct Operator {
    Op op;
    const char* method;
    const char* reflection;
  };
  for (const auto& [op, method, reflection] : {Operator{Op::add, "__add__", "__radd__"},
                                               {Op::subtract, "__sub__", "__rsub__"},
                                               {Op::multiply, "__mul__", "__rmul__"},
                                               {Op::divide, "__truediv__", "__rtruediv__"},
                                               {Op::less, "__lt__", "__gt__"},
                                               {Op::less_or_equal, "__le__", "__ge__"},
                                               {Op::equal, "__eq__", nullptr},
                                               {Op::unequal, "__ne__", nullptr}}) {
    type.def(method, operation<handle, handle>(op), nb::arg().none());
    if (reflection != nullptr) type.def(reflection, reflected(op), nb::arg().none());
  }
  type.def("__neg__", operation<handle>(Op::negate));
  type.def("__abs__", operation<handle>(Op::abs));
  type.def("__bool__", [](handle) -> bool {
    refuse_type(
        "an expression has a value for each element, so it is neither true nor false; use "
        "heddle.select, heddle.min or heddle.max");
  });
  // NumPy and CuPy then leave `array * expression` to the expression.
  type.attr("__array_ufunc__") = nb::none();
}

void define_functions(nb::module_& module) {
  using nb::handle;
  for (std::size_t index = 0; index < detail::kOps.size(); ++index) {
    const auto op = static_cast<Op>(index);
    if (op > Op::guarded_load && op != Op::negate && info(op).operands == 1)
      module.def(info(op).name.data(), operation<handle>(op), argument("x"));
  }
  for (const Op op : {Op::min, Op::max})
    module.def(info(op).name.data(), operation<handle, handle>(op), argument("x"), argument("y"));
  module.def("select", operation<handle, handle, handle>(Op::select), argument("condition"),
             argument("yes"), argument("no"),
             "`no` where the condition is 0, and `yes` elsewhere.");
  module.def(
      "acc_up",
      [](handle weights, handle scales) {
        if (weights.is_none() && !scales.is_none())
          refuse("acc_up has scales but no weights; those of [gate | up] are all in scale_b");
        const auto kept = [](handle it) { return it.is_none() ? nb::object{} : nb::borrow(it); };
        return Expression{share({.up = true, .array = kept(weights), .scales = kept(scales)})};
      },
      argument("weights") = nb::none(), argument("scales") = nb::none(),
      "The other side of a gate: the product with `weights`, or else with the right half of b.");
}

void define_outputs(nb::module_& module) {
  for (std::size_t index = 0; index < kSinkNames.size(); ++index) {
    const auto sink = static_cast<Sink>(index);
    if (sums_operand(sink)) {
      module.def(
          kSinkNames.at(index),
          [sink](nb::handle target) { return Output{sink, nullptr, nb::borrow(target)}; },
          argument("target"));
    } else {
      module.def(
          kSinkNames.at(index),
          [sink](nb::handle target, nb::handle value) {
            return Output{sink, node_of(value), nb::borrow(target)};
          },
          argument("target"), argument("value"));
    }
  }
}

}  // namespace

std::vector<Output> outputs_of(nb::handle bias, nb::handle activation, nb::handle epilogue) {
  if (!bias && !activation && !epilogue) return {};
  NodePointer acc = share({});
  if (bias)
    acc = combine(Op::add,
                  {acc, share({.op = Op::load, .is_bias = true, .array = nb::borrow(bias)})});
  if (activation) {
    constexpr std::array kActivations{Op::relu, Op::gelu, Op::gelu_erf, Op::silu};
    const auto index =
        one_of<std::size_t>({"relu", "gelu", "gelu_erf", "silu"}, activation, "activation");
    acc = combine(kActivations.at(index), {acc});
  }
  if (!epilogue) return {{.value = acc}};
  if (PyCallable_Check(epilogue.ptr()) == 0) {
    refuse_type("epilogue is of type {}, but must be a function such as `lambda acc: acc * 2`",
                class_of(epilogue));
  }

  const nb::object given = epilogue(Expression{acc});
  const bool several = nb::isinstance<nb::tuple>(given) || nb::isinstance<nb::list>(given);
  std::vector<Output> outputs;
  for (const nb::handle it : several ? nb::tuple{given} : nb::make_tuple(given))
    outputs.push_back(nb::isinstance<Output>(it) ? nb::cast<Output>(it)
                                                 : Output{.value = node_of(it)});
  if (std::ranges::all_of(outputs, [](const Output& it) { return it.target.is_valid(); }))
    outputs.push_back({.value = acc});
  return outputs;
}

void define_expressions(nb::module_& module) {
  define_operators({module, "Expr", "A value for each element of a result, in an epilogue."});
  [[maybe_unused]] const nb::class_<Output> type{module, "Output",
                                                 "Something further that an epilogue writes."};
  define_functions(module);
  define_outputs(module);
}

}  // namespace heddle::python
