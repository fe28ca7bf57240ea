// Builds the user's expressions. A call checks them, once it knows D.

#include "heddle/epilogue.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/term.hpp"

namespace heddle {

using namespace detail;

namespace {

Expr make(Term term) { return Access::make<Expr>(std::make_shared<const Term>(std::move(term))); }

template <class... Operands>
Expr apply(Op op, const Operands&... operands) {
  const std::size_t depth = 1 + std::max({Access::state(operands)->depth...});
  // Refusing this early bounds the recursion of whatever walks or frees an expression.
  if (depth > kMaxTerms) refuse("the epilogue has more than {} nodes", kMaxTerms);
  return make({op, {Access::state(operands)...}, depth});
}

Expr load(const ConstView& view, Per per) {
  return make({.op = Op::load, .view = view, .per = per});
}

Result write(Sink sink, const View& target, std::shared_ptr<const Term> value = {}) {
  return Access::make<Result>(
      std::make_shared<const Outcome>(Outcome{sink, std::move(value), target}));
}

}  // namespace

Expr::Expr(double value) : Expr(make({.op = Op::scalar, .value = value})) {}

Expr acc() { return make({}); }
Expr acc_up() { return make({.up = true}); }
Expr acc_up(const ConstView& weights, const std::optional<Scales>& scales) {
  return make({.up = true, .view = weights, .scales = scales});
}

Expr per_row(const ConstView& vector) { return load(vector, Per::row); }
Expr per_column(const ConstView& vector) { return load(vector, Per::column); }
Expr per_element(const ConstView& matrix) { return load(matrix, Per::element); }
Expr per_matrix(const ConstView& scalar) { return load(scalar, Per::matrix); }

Expr operator-(const Expr& x) { return apply(Op::negate, x); }
Expr operator+(const Expr& x, const Expr& y) { return apply(Op::add, x, y); }
Expr operator-(const Expr& x, const Expr& y) { return apply(Op::subtract, x, y); }
Expr operator*(const Expr& x, const Expr& y) { return apply(Op::multiply, x, y); }
Expr operator/(const Expr& x, const Expr& y) { return apply(Op::divide, x, y); }
Expr operator<(const Expr& x, const Expr& y) { return apply(Op::less, x, y); }
Expr operator<=(const Expr& x, const Expr& y) { return apply(Op::less_or_equal, x, y); }
Expr operator==(const Expr& x, const Expr& y) { return apply(Op::equal, x, y); }
Expr operator!=(const Expr& x, const Expr& y) { return apply(Op::unequal, x, y); }

Expr min(const Expr& x, const Expr& y) { return apply(Op::min, x, y); }
Expr max(const Expr& x, const Expr& y) { return apply(Op::max, x, y); }
Expr select(const Expr& condition, const Expr& yes, const Expr& no) {
  return apply(Op::select, condition, yes, no);
}
Expr abs(const Expr& x) { return apply(Op::abs, x); }
Expr exp(const Expr& x) { return apply(Op::exp, x); }
Expr log(const Expr& x) { return apply(Op::log, x); }
Expr sqrt(const Expr& x) { return apply(Op::sqrt, x); }
Expr tanh(const Expr& x) { return apply(Op::tanh, x); }
Expr erf(const Expr& x) { return apply(Op::erf, x); }
Expr relu(const Expr& x) { return apply(Op::relu, x); }
Expr gelu(const Expr& x) { return apply(Op::gelu, x); }
Expr gelu_erf(const Expr& x) { return apply(Op::gelu_erf, x); }
Expr silu(const Expr& x) { return apply(Op::silu, x); }
Expr relu_derivative(const Expr& x) { return apply(Op::relu_derivative, x); }
Expr gelu_derivative(const Expr& x) { return apply(Op::gelu_derivative, x); }
Expr gelu_erf_derivative(const Expr& x) { return apply(Op::gelu_erf_derivative, x); }
Expr silu_derivative(const Expr& x) { return apply(Op::silu_derivative, x); }

Result::Result(const Expr& value)
    : state_(std::make_shared<const Outcome>(Outcome{Sink::store, Access::state(value)})) {}

Result store(const View& matrix, const Expr& value) {
  return write(Sink::store, matrix, Access::state(value));
}
Result row_sums(const View& vector, const Expr& value) {
  return write(Sink::row_sums, vector, Access::state(value));
}
Result column_sums(const View& vector, const Expr& value) {
  return write(Sink::column_sums, vector, Access::state(value));
}
Result largest_magnitude(const View& scalar, const Expr& value) {
  return write(Sink::largest, scalar, Access::state(value));
}
Result sums_of_a(const View& vector) { return write(Sink::sums_of_a, vector); }
Result sums_of_b(const View& vector) { return write(Sink::sums_of_b, vector); }

}  // namespace heddle
