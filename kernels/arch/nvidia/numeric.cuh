#pragma once

// Conversions to and from narrow floats, which round to nearest even, and the arithmetic that has
// instructions of its own.

#include "kernels/arch/types.cuh"

namespace heddle::kernel {

inline float widen(f16 value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

template <class T>
u32 narrow_pair(float low, float high);

template <>
inline u32 narrow_pair<f16>(float low, float high) {
  u32 pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

template <>
inline u32 narrow_pair<bf16>(float low, float high) {
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

/// Of two pairs of 16-bit floats.
template <class T>
u32 subtract_pairs(u32 x, u32 y) {
  if constexpr (kSame<T, f16>) {  // NOLINT(bugprone-branch-clone): it does not read assembly.
    asm("sub.rn.f16x2 %0, %0, %1;" : "+r"(x) : "r"(y));
  } else {
    asm("sub.rn.bf16x2 %0, %0, %1;" : "+r"(x) : "r"(y));
  }
  return x;
}

/// `x & mask | bits`. With two constants, the compiler would take two instructions.
inline u32 mask_and_set(u32 x, u32 mask, u32 bits) {
  asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(x) : "r"(mask), "r"(bits));
  return x;
}

#if __CUDA_ARCH__ >= 890
#define HEDDLE_FP8(name)                                                                    \
  inline float widen(name value) {                                                          \
    u32 pair;                                                                               \
    asm("cvt.rn.f16x2." #name "x2 %0, %1;" : "=r"(pair) : "h"(u16{value.bits}));            \
    return widen(f16{static_cast<u16>(pair)});                                              \
  }                                                                                         \
  inline u16 narrow_bytes(name /*type*/, float low, float high) {                           \
    u16 pair;                                                                               \
    asm("cvt.rn.satfinite." #name "x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low)); \
    return pair;                                                                            \
  }
HEDDLE_FP8(e4m3)
HEDDLE_FP8(e5m2)
#undef HEDDLE_FP8
#endif

/// For the matrix units, which ignore the low 13 bits.
inline u32 round_to_tf32(u32 bits) {
  const float value = bit_cast<float>(bits);
#if __CUDA_ARCH__ >= 900
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
#else  // The older instruction rounds ties away from zero.
  return value != value ? 0x7fff'ffff : bits + 0x0fff + (bits >> 13 & 1);
#endif
}

template <class T>
struct Hardware {};

template <>
struct Hardware<float> {
  static float fused(float x, float y, float z) {
    asm("fma.rn.f32 %0, %1, %2, %0;" : "+f"(z) : "f"(x), "f"(y));
    return z;
  }
  static float sqrt(float x) {
    asm("sqrt.rn.f32 %0, %0;" : "+f"(x));
    return x;
  }
  static float clamped_product(float x, float y) {
    asm("mul.rn.sat.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
    return x;
  }
#if __CUDA_ARCH__ >= 860
  static float within(float x, float bound) {
    asm("min.NaN.xorsign.abs.f32 %0, %0, %1;" : "+f"(x) : "f"(bound));
    return x;
  }
#endif
  // These three are off by a bit or two.
  static float reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  }
  static float exp(float x) {
    x *= 1.44269504F;
    asm("ex2.approx.f32 %0, %0;" : "+f"(x));
    return x;
  }
  static float flushed_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  }
};

template <>
struct Hardware<double> {
  static double fused(double x, double y, double z) {
    asm("fma.rn.f64 %0, %1, %2, %0;" : "+d"(z) : "d"(x), "d"(y));
    return z;
  }
  static double sqrt(double x) {
    asm("sqrt.rn.f64 %0, %0;" : "+d"(x));
    return x;
  }
  static double reciprocal(double x) { return 1 / x; }
};

}  // namespace heddle::kernel
