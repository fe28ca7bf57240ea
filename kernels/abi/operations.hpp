#pragma once

// What an epilogue can compute, written once for every back end.

#include "kernels/abi/elementary.hpp"

// Each operation's name, its operands, whether integers have it, and roughly how many instructions
// it takes on a GPU.
#define HEDDLE_OPERATIONS(X)           \
  X(add, 2, true, 1)                   \
  X(subtract, 2, true, 1)              \
  X(multiply, 2, true, 1)              \
  X(negate, 1, true, 1)                \
  X(min, 2, true, 3)                   \
  X(max, 2, true, 3)                   \
  X(abs, 1, true, 1)                   \
  X(less, 2, true, 1)                  \
  X(less_or_equal, 2, true, 1)         \
  X(equal, 2, true, 1)                 \
  X(unequal, 2, true, 1)               \
  X(select, 3, true, 2)                \
  X(relu, 1, true, 2)                  \
  X(relu_derivative, 1, true, 4)       \
  X(divide, 2, false, 10)              \
  X(exp, 1, false, 5)                  \
  X(log, 1, false, 35)                 \
  X(sqrt, 1, false, 10)                \
  X(tanh, 1, false, 22)                \
  X(erf, 1, false, 45)                 \
  X(gelu, 1, false, 9)                 \
  X(gelu_derivative, 1, false, 13)     \
  X(gelu_erf, 1, false, 42)            \
  X(gelu_erf_derivative, 1, false, 50) \
  X(silu, 1, false, 7)                 \
  X(silu_derivative, 1, false, 9)

namespace heddle::abi {

/// NaN passes through all of them, but for the comparisons and the operand that is not selected.
template <class Machine>
class Operations {
  using Math = Elementary<Machine>;
  using V = typename Machine::Value;

 public:
  static V add(V x, V y) { return x + y; }
  static V subtract(V x, V y) { return x - y; }
  static V multiply(V x, V y) { return x * y; }
  static V divide(V x, V y) { return x / y; }
  static V negate(V x) { return -x; }

  static V min(V x, V y) { return ordered(x) < ordered(y) ? x : nan_or(x, y); }
  static V max(V x, V y) { return ordered(y) < ordered(x) ? x : nan_or(x, y); }
  static V abs(V x) { return ordered(x) <= ordered(V{}) ? V{} - x : x; }

  static V less(V x, V y) { return ordered(x) < ordered(y) ? of(1) : V{}; }
  static V less_or_equal(V x, V y) { return ordered(x) <= ordered(y) ? of(1) : V{}; }
  static V equal(V x, V y) { return x == y ? of(1) : V{}; }
  static V unequal(V x, V y) { return x == y ? V{} : of(1); }
  static V select(V condition, V yes, V no) { return condition == V{} ? no : yes; }

  static V exp(V x) { return Math::exp(x); }
  static V log(V x) { return Math::log(x); }
  static V sqrt(V x) { return Machine::sqrt(x); }
  static V tanh(V x) { return Math::tanh(x); }
  static V erf(V x) { return Math::erf(x); }

  static V relu(V x) { return ordered(x) <= ordered(V{}) ? V{} : x; }
  static V relu_derivative(V x) { return ordered(V{}) < ordered(x) ? of(1) : relu(x); }

  static V silu(V x) { return faded(x) * gate(odds(x, of(-Math::kExpScale))); }
  static V silu_derivative(V x) {
    x = Math::within(x, kFar);
    return gate_derivative(odds(x, of(-Math::kExpScale)), x);
  }

  /// The tanh form, since (1 + tanh(u / 2)) / 2 is the sigmoid of u.
  static V gelu(V x) { return faded(x) * gate(odds(x, gelu_slope(x, 1, -Math::kExpScale))); }
  static V gelu_derivative(V x) {
    x = Math::within(x, kFar);
    return gate_derivative(odds(x, gelu_slope(x, 1, -Math::kExpScale)), x * gelu_slope(x, 3, 1));
  }

  static V gelu_erf(V x) { return faded(x) * normal_probability(x); }
  static V gelu_erf_derivative(V x) {
    x = Math::within(x, kFar);
    const V density = of(0.3989422804014327) * Math::exp(of(-0.5) * x * x);
    return Machine::fused(x, density, normal_probability(x));
  }

 private:
  /// Beyond this every gate is exactly 0 or 1.
  static constexpr double kFar = 1000;

  static V of(double constant) { return Math::of(constant); }
  static auto ordered(V x) { return Machine::ordered(x); }
  // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself.
  static V nan_or(V x, V other) { return x == x ? other : x; }
  /// Minus infinity times its gate of 0 would be NaN.
  static V faded(V x) { return Math::at_least(x, -kFar); }

  /// The sigmoid of u is the gate of the odds exp(-u).
  static V odds(V x, V scaled_slope) { return Math::scaled_exp(x * scaled_slope); }
  static V gate(V odds) { return Machine::reciprocal(of(1) + odds); }

  /// For the argument u of GELU's sigmoid: u / x with a `power` of 1, and du / dx with 3.
  static V gelu_slope(V x, double power, double factor) {
    constexpr double kScale = 1.5957691216057308;  // 2 sqrt(2 / pi)
    return Machine::fused(x * x, of(power * 0.044715 * kScale * factor), of(kScale * factor));
  }

  /// Of x * sigmoid(u), where `growth` is x * du / dx. No 1 - sigmoid(u) cancels in it.
  static V gate_derivative(V odds, V growth) {
    const V open = gate(odds);
    // Infinite odds times their gate of 0 would be NaN.
    return open * Machine::fused(growth, Math::clamped_product(odds, open), of(1));
  }

  static V normal_probability(V x) {
    const V tail = of(0.5) * Math::erfc(of(0.7071067811865476) * Math::magnitude(x));
    return x < V{} ? tail : of(1) - tail;
  }
};

}  // namespace heddle::abi
