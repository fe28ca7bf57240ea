#pragma once

// Element types, and conversions that round to nearest even.

#include "kernels/abi/base.hpp"

namespace heddle::kernel {

using namespace abi;

struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};
using f32 = float;

inline float widen(f32 value) { return value; }

inline float widen(f16 value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

inline float widen(bf16 value) {
  float wide;
  asm("mov.b32 %0, {0, %1};" : "=f"(wide) : "h"(value.bits));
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

template <class T, u32 Count>
void narrow_pairs(u32 (&pairs)[Count], const float (&values)[2 * Count]) {
#pragma unroll
  for (u32 i = 0; i < Count; ++i) pairs[i] = narrow_pair<T>(values[2 * i], values[2 * i + 1]);
}

template <class T>
T narrow(float value) {
  if constexpr (sizeof(T) == sizeof(float)) {
    return value;
  } else {
    return {static_cast<u16>(narrow_pair<T>(value, 0))};
  }
}

}  // namespace heddle::kernel
