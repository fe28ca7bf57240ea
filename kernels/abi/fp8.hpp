#pragma once

// The FP8 formats, for a GPU's lanes and a CPU's vectors alike. A Word is a u32 or a vector of
// them, and a Float has the same shape.

#include "kernels/abi/base.hpp"

namespace heddle::abi {

struct Fp8 {
  u32 fraction_bits = 0;
  u32 bias = 0;
  u32 largest = 0;  // The bits of the largest finite value.

  /// If so, there is one zero, and what would be the other is the only NaN.
  [[nodiscard]] constexpr bool fnuz() const { return largest == 0x7f; }
  [[nodiscard]] constexpr bool has_infinity() const { return largest < 0x7e; }
  [[nodiscard]] constexpr u32 nan() const { return fnuz() ? 0x80 : 0x7f; }

  /// The bits that an f32 has more, and what its exponent is greater by.
  [[nodiscard]] constexpr u32 shift() const { return 23 - fraction_bits; }
  [[nodiscard]] constexpr u32 rebias() const { return (127 - bias) << 23; }

  template <class Float, class Word>
  [[nodiscard]] constexpr Float widen(Word byte) const {
    constexpr u32 kInfinity = 0x7f80'0000;
    constexpr u32 kNan = 0x7fc0'0000;
    const Word magnitude = byte & 0x7f;
    const Word normal = (magnitude << shift()) + rebias();
    // A subnormal, given the least normal exponent, is too large by just that number.
    const Float subnormal = __builtin_bit_cast(Float, normal + (1 << 23)) -
                            __builtin_bit_cast(float, rebias() + (1 << 23));
    Word wide = magnitude < 1U << fraction_bits ? __builtin_bit_cast(Word, subnormal) : normal;
    wide = (fnuz() ? byte == 0x80 : magnitude > largest) ? kNan : wide;
    if (has_infinity()) wide = magnitude == largest + 1 ? kInfinity : wide;
    return __builtin_bit_cast(Float, wide | (byte ^ magnitude) << 24);
  }

  /// Rounds to nearest even. What is too large, infinity too, becomes the largest value.
  template <class Word, class Float>
  [[nodiscard]] constexpr Word narrow(Float value) const {
    const auto bits = __builtin_bit_cast(Word, value);
    const Word magnitude = bits & 0x7fff'ffff;
    const Word odd = magnitude >> shift() & 1;
    const Word normal = (magnitude - rebias() + ((1U << (shift() - 1)) - 1) + odd) >> shift();
    // Floats next to this one are one subnormal apart, so adding it does the rounding.
    const auto rounder = __builtin_bit_cast(float, rebias() + ((shift() + 1) << 23));
    const Word subnormal =
        __builtin_bit_cast(Word, __builtin_bit_cast(Float, magnitude) + rounder) & 0x7f;
    Word byte = magnitude < rebias() + (1 << 23) ? subnormal : normal;
    byte = byte > largest ? largest : byte;
    const Word with_sign = byte | (bits ^ magnitude) >> 24;
    byte = fnuz() ? (byte == 0 ? byte : with_sign) : with_sign;
    return magnitude > 0x7f80'0000 ? nan() : byte;
  }

  constexpr bool operator==(const Fp8&) const = default;
};

inline constexpr Fp8 kE4m3{3, 7, 0x7e};
inline constexpr Fp8 kE5m2{2, 15, 0x7b};
inline constexpr Fp8 kE4m3Fnuz{3, 8, 0x7f};
inline constexpr Fp8 kE5m2Fnuz{2, 16, 0x7f};

}  // namespace heddle::abi
