#pragma once

// The reference's arithmetic. It carries bounds through an expression, and takes its functions from
// the C library, so that it shares nothing with the kernels' own.

#include <cmath>
#include <span>

#include "core/program.hpp"
#include "heddle/type.hpp"

namespace heddle::harness {

/// All that a value may be. Bounds of NaN mean that it must be NaN.
struct Interval {
  double low = 0;
  double high = 0;

  static Interval around(double value, double slack) { return {value - slack, value + slack}; }
  /// It admits NaN too.
  static Interval anything() { return {-HUGE_VAL, HUGE_VAL}; }

  [[nodiscard]] bool is_anything() const { return low == -HUGE_VAL && high == HUGE_VAL; }
  [[nodiscard]] double middle() const { return (low + high) / 2; }
  /// Whether `found` is one of these values, rounded to the type that it is stored in.
  [[nodiscard]] bool admits(double found, Type stored) const;
};

/// How far a sum may be off, if its terms' magnitudes add up to `magnitude`. Rounding errors add
/// like a random walk.
double sum_slack(Type type, double terms, double magnitude);

/// The exact function, but for the C library's rounding.
double evaluate(detail::Op op, double x, double y = 0, double z = 0);

/// An operation in an epilogue that computes in `type`.
Interval evaluate(detail::Op op, std::span<const Interval> operands, Type type);

/// A sum, or the largest magnitude, of terms that come one by one.
class Reduction {
 public:
  Reduction(bool largest, Type type) : largest_(largest), type_(type) {}
  void add(Interval term);
  [[nodiscard]] Interval result() const;

 private:
  [[nodiscard]] bool is_exact() const { return largest_ || type_ == Type::i32; }

  bool largest_;
  Type type_;
  Interval exact_;
  // Like terms round alike, so a long sum in f64 can be further off than a kernel's may be.
  long double wide_low_ = 0;
  long double wide_high_ = 0;
  double terms_ = 0;
  double magnitude_ = 0;
};

}  // namespace heddle::harness
