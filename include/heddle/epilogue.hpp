#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "heddle/export.hpp"
#include "heddle/scales.hpp"
#include "heddle/view.hpp"

namespace heddle {

namespace detail {
struct Term;
struct Outcome;
}  // namespace detail

/// A value for each element of D. It owns no tensor, never changes, and is cheap to copy.
class HEDDLE_API Expr {
 public:
  /// A constant. Another value needs no other kernel.
  Expr(double value);
  // It has no moves, so that it is never empty.
  Expr(const Expr&) = default;
  Expr& operator=(const Expr&) = default;

  friend HEDDLE_API Expr operator-(const Expr& x);
  friend HEDDLE_API Expr operator+(const Expr& x, const Expr& y);
  friend HEDDLE_API Expr operator-(const Expr& x, const Expr& y);
  friend HEDDLE_API Expr operator*(const Expr& x, const Expr& y);
  friend HEDDLE_API Expr operator/(const Expr& x, const Expr& y);
  /// Comparisons give 1 or 0.
  friend HEDDLE_API Expr operator<(const Expr& x, const Expr& y);
  friend HEDDLE_API Expr operator<=(const Expr& x, const Expr& y);
  friend HEDDLE_API Expr operator==(const Expr& x, const Expr& y);
  friend HEDDLE_API Expr operator!=(const Expr& x, const Expr& y);
  friend Expr operator>(const Expr& x, const Expr& y) { return y < x; }
  friend Expr operator>=(const Expr& x, const Expr& y) { return y <= x; }

 private:
  friend detail::Access;
  explicit Expr(std::shared_ptr<const detail::Term> state) : state_(std::move(state)) {}
  std::shared_ptr<const detail::Term> state_;
};

/// What D would be with no epilogue: `alpha * A * B + beta * C`, not yet rounded.
HEDDLE_API Expr acc();
/// The other side of a gate: `alpha * A` times the right half of B's columns. `acc()` then has the
/// left half, and D is half as wide as B.
HEDDLE_API Expr acc_up();
/// The same for weights in two matrices, which have one type, shape and layout. `acc()` has all of
/// B. They have scales if B has, for the same blocks.
HEDDLE_API Expr acc_up(const ConstView& weights, const std::optional<Scales>& scales = {});

// Tensors on D's device, of any type and strides, with D's batch or a batch of 1. A vector may be
// a row or a column.

/// One value for each row of D.
HEDDLE_API Expr per_row(const ConstView& vector);
HEDDLE_API Expr per_column(const ConstView& vector);
/// A matrix of D's shape. It may be D itself.
HEDDLE_API Expr per_element(const ConstView& matrix);
/// A matrix of 1 x 1.
HEDDLE_API Expr per_matrix(const ConstView& scalar);

HEDDLE_API Expr min(const Expr& x, const Expr& y);
HEDDLE_API Expr max(const Expr& x, const Expr& y);
HEDDLE_API Expr abs(const Expr& x);
/// `no` where the condition is 0, and `yes` elsewhere.
HEDDLE_API Expr select(const Expr& condition, const Expr& yes, const Expr& no);
HEDDLE_API Expr exp(const Expr& x);
HEDDLE_API Expr log(const Expr& x);
HEDDLE_API Expr sqrt(const Expr& x);
HEDDLE_API Expr tanh(const Expr& x);
HEDDLE_API Expr erf(const Expr& x);

HEDDLE_API Expr relu(const Expr& x);
/// The tanh form.
HEDDLE_API Expr gelu(const Expr& x);
HEDDLE_API Expr gelu_erf(const Expr& x);
HEDDLE_API Expr silu(const Expr& x);
HEDDLE_API Expr relu_derivative(const Expr& x);
HEDDLE_API Expr gelu_derivative(const Expr& x);
HEDDLE_API Expr gelu_erf_derivative(const Expr& x);
HEDDLE_API Expr silu_derivative(const Expr& x);

/// Something that a call writes.
class HEDDLE_API Result {
 public:
  /// D itself.
  Result(const Expr& value);
  Result(const Result&) = default;
  Result& operator=(const Result&) = default;

 private:
  friend detail::Access;
  explicit Result(std::shared_ptr<const detail::Outcome> state) : state_(std::move(state)) {}
  std::shared_ptr<const detail::Outcome> state_;
};

/// In any order. If none of them is D, that is `acc()`.
using Epilogue = std::vector<Result>;

/// Into a matrix of D's shape and batch.
HEDDLE_API Result store(const View& matrix, const Expr& value);

// Reductions overwrite their target. One with a batch of 1 is reduced over the batch too.

/// The sum along each row, into a vector of m.
HEDDLE_API Result row_sums(const View& vector, const Expr& value);
/// The sum down each column, into a vector of D's width.
HEDDLE_API Result column_sums(const View& vector, const Expr& value);
HEDDLE_API Result largest_magnitude(const View& scalar, const Expr& value);
/// The sums of A over k, into a vector of m.
HEDDLE_API Result sums_of_a(const View& vector);
/// The sums of B over k, into a vector of n.
HEDDLE_API Result sums_of_b(const View& vector);

/// The usual ones. A bias has one value for each column.
namespace epilogues {

inline Epilogue bias(const ConstView& bias) { return {acc() + per_column(bias)}; }

inline Epilogue bias_gelu(const ConstView& bias) { return {gelu(acc() + per_column(bias))}; }

inline Epilogue bias_gelu_aux(const ConstView& bias, const View& before_gelu) {
  const Expr z = acc() + per_column(bias);
  return {gelu(z), store(before_gelu, z)};
}

inline Epilogue bias_residual(const ConstView& bias, const ConstView& residual) {
  return {acc() + per_column(bias) + per_element(residual)};
}

inline Epilogue accumulate(const ConstView& d) { return {acc() + per_element(d)}; }

inline Epilogue dgelu_dbias(const ConstView& before_gelu, const View& bias_gradient) {
  const Expr gradient = acc() * gelu_derivative(per_element(before_gelu));
  return {gradient, column_sums(bias_gradient, gradient)};
}

inline Epilogue dbias_a(const View& bias_gradient) { return {sums_of_a(bias_gradient)}; }

/// For a D of FP8. `amax` gets the largest magnitude before scaling.
inline Epilogue scale_amax(const ConstView& scale, const View& amax) {
  return {acc() * per_matrix(scale), largest_magnitude(amax, acc())};
}

/// For a B of [gate | up] or, if `up` is given, of the gate's weights alone.
inline Epilogue swiglu(const std::optional<ConstView>& up = {}) {
  return {silu(acc()) * (up ? acc_up(*up) : acc_up())};
}

}  // namespace epilogues
}  // namespace heddle
