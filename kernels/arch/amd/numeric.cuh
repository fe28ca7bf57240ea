#pragma once

// Conversions to and from narrow floats, which round to nearest even, and the arithmetic that has
// instructions of its own.

#include "kernels/arch/types.cuh"

namespace heddle::kernel {

inline bool is_nan(u32 bits) { return __builtin_isnan(bit_cast<float>(bits)) != 0; }

inline float widen(f16 value) { return bit_cast<_Float16>(value); }

template <class T>
u32 narrow_pair(float low, float high);

template <>
inline u32 narrow_pair<f16>(float low, float high) {
  return bit_cast<u32>(
      Pack<_Float16, 2>{{static_cast<_Float16>(low), static_cast<_Float16>(high)}});
}

template <>
inline u32 narrow_pair<bf16>(float low, float high) {
  const auto narrow = [](float value) {
    const u32 bits = bit_cast<u32>(value);
    return (is_nan(bits) ? bits | 0x0040'0000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  };
  return narrow(low) | narrow(high) << 16;
}

inline u32 round_to_tf32(u32 bits) {
  return is_nan(bits) ? 0x7fc0'0000 : (bits + 0x0fff + (bits >> 13 & 1)) & 0xffff'e000;
}

template <class T>
struct Hardware {
  static T fused(T x, T y, T z) {
    return kSame<T, float> ? __builtin_fmaf(x, y, z) : __builtin_fma(x, y, z);
  }
  static T sqrt(T x) { return kSame<T, float> ? __builtin_sqrtf(x) : __builtin_sqrt(x); }
  static T reciprocal(T x) { return 1 / x; }
};

}  // namespace heddle::kernel
