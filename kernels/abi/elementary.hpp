#pragma once

// Elementary functions in f32 and f64, for a GPU's lanes and a CPU's vectors alike: the back ends
// have no library of them in common. They pass NaN on, and are as right as their argument's last
// few bits allow. A Machine has
//
//   using Element;   float, double, or u32 for integers, which wrap
//   using Value;     an Element, or a vector of them
//   using Word;      unsigned integers of the same shape
//   fused(x, y, z);  x * y + z
//   reciprocal(x), sqrt(x)
//   ordered(x);      x as it compares, which for integers is with a sign
//
// and may have instructions for exp, flushed_exp2, within and clamped_product.

#include "kernels/abi/base.hpp"

// NOLINTBEGIN(modernize-use-std-numbers): device code has no standard library.
namespace heddle::abi {

// The coefficients of series.

constexpr double inverse_factorial(int n) { return n == 0 ? 1 : inverse_factorial(n - 1) / n; }
/// Of (exp(x) - 1) / x.
constexpr double exp_term(int n) { return inverse_factorial(n + 1); }
/// Of 2 atanh(x) / x, in x * x.
constexpr double atanh_term(int n) { return 2.0 / (2 * n + 1); }
/// Of erf(x) / x, in -x * x.
constexpr double erf_term(int n) { return 1.1283791670955126 * inverse_factorial(n) / (2 * n + 1); }
/// The Chebyshev series of exp(x * x) erfc(x) / t in 2 t - 1, where t is 3 / (3 + x).
constexpr double erfc_term(int n) {
  constexpr double kTerms[]{0.4711460746602906,      0.37715894969156577,    0.11803603344749546,
                            0.028362346699695153,    0.004871757757605546,   0.00045985238787654427,
                            -2.143022238105315e-05,  -1.301447369924135e-05, -8.809283582853514e-07,
                            2.7464800479702846e-07,  4.415991899223785e-08,  -6.398408385575483e-09,
                            -1.6768357212484645e-09, 1.9473354700890025e-10, 6.247441303469389e-11,
                            -8.124557552244496e-12,  -2.330314613222566e-12, 4.191038539225333e-13,
                            8.19333526881303e-14,    -2.335247210792926e-14, -2.244258564916536e-15,
                            1.2811435298050507e-15,  1.1054582965396302e-18, -6.44579513564904e-17};
  return kTerms[n];
}

template <class Machine>
class Elementary {
 public:
  using V = typename Machine::Value;

  static V of(double constant) { return static_cast<typename Machine::Element>(constant) - V{}; }
  static V at_least(V x, double least) { return x < of(least) ? of(least) : x; }
  static V within(V x, double bound) {
    if constexpr (requires { Machine::within(x, x); }) {
      return Machine::within(x, of(bound));
    } else {
      x = at_least(x, -bound);
      return x > of(bound) ? of(bound) : x;
    }
  }
  /// Of factors that are not negative. It is at most 1, and never NaN.
  static V clamped_product(V x, V y) {
    if constexpr (requires { Machine::clamped_product(x, y); }) {
      return Machine::clamped_product(x, y);
    } else {
      return x * y < of(1) ? x * y : of(1);
    }
  }
  static V magnitude(V x) { return from_bits(bits(x) << 1 >> 1); }

  static V exp(V x) {
    if constexpr (requires { Machine::exp(x); }) {
      return Machine::exp(x);
    } else {
      x = within(x, kWide ? 746 : 104);
      const V shifted = Machine::fused(x, of(1.4426950408889634), of(1.5 * kFirstWhole));
      const V n = shifted - of(1.5 * kFirstWhole);
      const V rest = Machine::fused(n, of(-kLn2Low), Machine::fused(n, of(-kLn2High), x));
      // Two factors reach both infinity and the subnormals.
      const Word exponents = bits(shifted) - bits(of(1.5 * kFirstWhole)) + 2 * kBias;
      const Word first = exponents >> 1;
      return (of(1) + small_expm1(rest)) * from_bits(first << kFraction) *
             from_bits((exponents - first) << kFraction);
    }
  }

  /// The hardware takes powers of 2, and a caller can often fold this factor into a constant.
  static constexpr double kExpScale =
      requires(V x) { Machine::flushed_exp2(x); } ? 1.4426950408889634 : 1;

  /// exp(x / kExpScale). It may give 0 for a subnormal, which saves three instructions.
  static V scaled_exp(V x) {
    if constexpr (kExpScale != 1) {
      return Machine::flushed_exp2(x);
    } else {
      return exp(x);
    }
  }

  static V log(V x) {
    const auto tiny = x < of(1e-30);  // Subnormals have no exponent to read.
    // The mantissa is taken from between the square roots of 1/2 and 2.
    const Word least = bits(of(0.7071067811865476));
    const Word word = bits(tiny ? x * of(0x1p64) : x) + (bits(of(1)) - least);
    const Word biased = word >> kFraction;
    const V mantissa = from_bits(word - (biased << kFraction) + least);
    const V n = from_bits(biased + bits(of(kFirstWhole))) -
                (tiny ? of(kFirstWhole + kBias + 64) : of(kFirstWhole + kBias));
    const V s = (mantissa - of(1)) / (mantissa + of(1));
    const V rest = s * series<atanh_term, kWide ? 11 : 5>(s * s);
    const V finite = Machine::fused(n, of(kLn2High), Machine::fused(n, of(kLn2Low), rest));
    const V infinity = from_bits((Word{} + 2 * kBias + 1) << kFraction);
    const V nan = from_bits(~Word{});
    return x > V{} ? (x < infinity ? finite : x) : (x == V{} ? -infinity : nan);
  }

  static V tanh(V x) {
    const V y = of(-2) * magnitude(x);
    const V less_one = y > of(-0.35) ? small_expm1(y) : exp(y) - of(1);
    return with_sign_of(x, less_one * Machine::reciprocal(less_one + of(2)));
  }

  static V erf(V x) {
    const V near = x * series<erf_term, kWide ? 13 : 7>(-x * x);
    return magnitude(x) < of(0.5) ? near : with_sign_of(x, of(1) - erfc(magnitude(x)));
  }

  /// For an x that is not negative.
  static V erfc(V x) {
    const V t = of(3) * Machine::reciprocal(of(3) + x);
    const V z = Machine::fused(t, of(2), of(-1));
    return exp(-x * x) * t * chebyshev<kWide ? 23 : 10>(z, V{}, V{});
  }

 private:
  using Word = typename Machine::Word;
  static constexpr bool kWide = sizeof(typename Machine::Element) == 8;
  static constexpr u32 kFraction = kWide ? 52 : 23;
  static constexpr u32 kBias = kWide ? 1023 : 127;
  static constexpr double kFirstWhole = kWide ? 0x1p52 : 0x1p23;  // Whose last bit is worth 1.
  // The first part is so short that its product with any exponent is exact.
  static constexpr double kLn2High = 0x1.62e4p-1;
  static constexpr double kLn2Low = 1.4286068203094173e-6;

  static Word bits(V x) { return __builtin_bit_cast(Word, x); }
  static V from_bits(Word word) { return __builtin_bit_cast(V, word); }
  static V with_sign_of(V x, V y) {
    return from_bits(bits(magnitude(y)) | (bits(x) ^ bits(magnitude(x))));
  }

  template <double (*Term)(int), int Count, int First = 0>
  static V series(V x) {
    constexpr double kTerm = Term(First);
    if constexpr (First + 1 == Count) {
      return of(kTerm);
    } else {
      return Machine::fused(series<Term, Count, First + 1>(x), x, of(kTerm));
    }
  }

  /// Clenshaw's recurrence, from term N down.
  template <int N>
  static V chebyshev(V z, V next, V after) {
    constexpr double kTerm = erfc_term(N);
    if constexpr (N == 0) {
      return Machine::fused(z, next, of(kTerm) - after);
    } else {
      return chebyshev<N - 1>(z, Machine::fused(z + z, next, of(kTerm) - after), next);
    }
  }

  /// exp(x) - 1, for an x from -0.35 to 0.35.
  static V small_expm1(V x) { return x * series<exp_term, kWide ? 13 : 7>(x); }
};

}  // namespace heddle::abi
// NOLINTEND(modernize-use-std-numbers)
