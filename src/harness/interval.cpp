#include "harness/interval.hpp"

#include <algorithm>
#include <numbers>

#include "core/types.hpp"
#include "harness/numbers.hpp"

namespace heddle::harness {
namespace {

using detail::Op;
using Points = detail::Few<double, 5>;

// A function that is not correctly rounded may be off as if its argument were, by so many units of
// roundoff, and by so many of its own.
constexpr double kArgumentUnits = 8;
constexpr double kResultUnits = 12;

double unit_roundoff(Type type) { return std::ldexp(1.0, -detail::info(type).precision); }

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
/// Of a gate, which falls off faster than anything that it multiplies grows.
double gated(double x, double gate) { return gate == 0 ? 0 : x * gate; }
double gelu_argument(double x) {
  return std::sqrt(8 / std::numbers::pi) * x * (1 + 0.044715 * x * x);
}
double probability(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

double activation(Op op, double x) {
  const double u = gelu_argument(x);
  const double slope = std::sqrt(8 / std::numbers::pi) * (1 + 3 * 0.044715 * x * x);
  switch (op) {
    case Op::relu:
      return x < 0 ? 0 : x;
    case Op::relu_derivative:
      return x > 0 ? 1 : 0;
    case Op::gelu:
      return gated(x, sigmoid(u));
    case Op::gelu_derivative:
      return sigmoid(u) + gated(x * slope, sigmoid(u) * sigmoid(-u));
    case Op::gelu_erf:
      return gated(x, probability(x));
    case Op::gelu_erf_derivative:
      return probability(x) + gated(x, std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi));
    case Op::silu:
      return gated(x, sigmoid(x));
    default:
      return sigmoid(x) + gated(x, sigmoid(x) * sigmoid(-x));
  }
}

bool is_rounded_correctly(Op op) {
  return detail::info(op).for_integers || op == Op::divide || op == Op::sqrt;
}

/// Whether it turns somewhere other than at 0.
bool turns(Op op) {
  return !is_rounded_correctly(op) && op != Op::exp && op != Op::log && op != Op::tanh &&
         op != Op::erf;
}

/// Where an operation may have its extremes: at the ends, at either zero, and at another operand.
Points points_of(Interval it, double other) {
  Points points{it.low};
  if (it.low < it.high) points.push_back(it.high);
  if (it.low <= 0 && it.high >= 0) points.insert(points.end(), {0.0, -0.0});
  if (it.low < other && other < it.high) points.push_back(other);
  return points;
}

/// The least interval that holds an operation's value at all those points.
Interval hull(Op op, const std::array<Interval, 3>& operands) {
  const std::size_t count = detail::info(op).operands;
  Interval all{HUGE_VAL, -HUGE_VAL};
  bool nan = false;
  for (const double x : points_of(operands[0], operands[1].low)) {
    for (const double y : count > 1 ? points_of(operands[1], operands[0].low) : Points{0.0}) {
      for (const double z : count > 2 ? points_of(operands[2], NAN) : Points{0.0}) {
        const double value = evaluate(op, x, y, z);
        nan = nan || std::isnan(value);
        all = {std::fmin(all.low, value), std::fmax(all.high, value)};
      }
    }
  }
  return !nan ? all : all.low > all.high ? Interval{NAN, NAN} : Interval::anything();
}

/// By a share of each end, and then by `more`.
Interval widened(Interval it, double share, double more = 0) {
  return {it.low * (1 - std::copysign(share, it.low)) - more,
          it.high * (1 + std::copysign(share, it.high)) + more};
}

/// A product may have more bits than a double.
Interval wrapped(Op op, double x, double y, double z) {
  const double value = op == Op::multiply
                           ? static_cast<std::int32_t>(std::llround(x) * std::llround(y))
                           : round_to(Type::i32, evaluate(op, x, y, z));
  return {value, value};
}

}  // namespace

bool Interval::admits(double found, Type stored) const {
  if (std::isnan(found)) return std::isnan(low) || is_anything();
  return round_to(stored, low) <= found && found <= round_to(stored, high);
}

double sum_slack(Type type, double terms, double magnitude) {
  return (8 + 2 * std::sqrt(terms)) * unit_roundoff(type) * magnitude;
}

double evaluate(Op op, double x, double y, double z) {
  switch (op) {
    case Op::add:
      return x + y;
    case Op::subtract:
      return x - y;
    case Op::multiply:
      return x * y;
    case Op::divide:
      return x / y;
    case Op::negate:
      return -x;
    case Op::min:
      return std::isunordered(x, y) ? NAN : std::min(x, y);
    case Op::max:
      return std::isunordered(x, y) ? NAN : std::max(x, y);
    case Op::abs:
      return std::abs(x);
    case Op::less:
      return static_cast<double>(x < y);
    case Op::less_or_equal:
      return static_cast<double>(x <= y);
    case Op::equal:
      return static_cast<double>(x == y);
    case Op::unequal:
      return static_cast<double>(x != y);
    case Op::select:
      return x != 0 ? y : z;
    case Op::exp:
      return std::exp(x);
    case Op::log:
      return std::log(x);
    case Op::sqrt:
      return std::sqrt(x);
    case Op::tanh:
      return std::tanh(x);
    case Op::erf:
      return std::erf(x);
    default:
      return std::isnan(x) ? x : activation(op, x);
  }
}

Interval evaluate(Op op, std::span<const Interval> operands, Type type) {
  std::array<Interval, 3> all{};
  std::ranges::copy(operands, all.begin());
  if (type == Type::i32) return wrapped(op, all[0].low, all[1].low, all[2].low);
  if (std::ranges::any_of(operands, &Interval::is_anything)) return Interval::anything();

  Interval result;
  if (is_rounded_correctly(op)) {
    result = hull(op, all);
  } else {
    const double unit = unit_roundoff(type);
    const double width = all[0].low < all[0].high ? all[0].high - all[0].low : 0;
    const double bulge = turns(op) ? std::min(width * width / 8, 0.5) : 0;
    // A gate may be flushed to 0 while its product is still a little above the subnormals.
    const double flushed = !turns(op) ? 0 : type == Type::f64 ? 0x1p-1008 : 0x1p-116;
    const double subnormal = type == Type::f64 ? 0x1p-1073 : 0x1p-148;
    all[0] = widened(all[0], kArgumentUnits * unit);
    result = widened(hull(op, all), kResultUnits * unit, bulge + flushed + subnormal);
  }
  return {round_to(type, result.low), round_to(type, result.high)};
}

void Reduction::add(Interval term) {
  if (is_exact()) {
    if (largest_) term = evaluate(Op::abs, std::array{term}, type_);
    exact_ = evaluate(largest_ ? Op::max : Op::add, std::array{exact_, term},
                      type_ == Type::i32 ? type_ : Type::f64);
    return;
  }
  ++terms_;
  magnitude_ += std::max(std::abs(term.low), std::abs(term.high));
  wide_low_ += term.low;
  wide_high_ += term.high;
}

Interval Reduction::result() const {
  if (is_exact()) return exact_;
  // Partial sums may then overflow, in either direction.
  if (std::isinf(round_to(type_, magnitude_))) return Interval::anything();
  return widened({static_cast<double>(wide_low_), static_cast<double>(wide_high_)}, 0,
                 sum_slack(type_, terms_, magnitude_));
}

}  // namespace heddle::harness
