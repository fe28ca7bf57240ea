#pragma once

// The element types, by the names of the host's table, and the block's shared memory.

#include "kernels/abi/base.hpp"
#include "kernels/abi/fp8.hpp"

namespace heddle::kernel {

using namespace abi;

struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};
struct tf32 {
  u32 bits;
};
template <Fp8 Format>
struct f8 {
  static constexpr Fp8 kFormat = Format;
  u8 bits;
};
using e4m3 = f8<kE4m3>;
using e5m2 = f8<kE5m2>;
using e4m3_fnuz = f8<kE4m3Fnuz>;
using e5m2_fnuz = f8<kE5m2Fnuz>;
struct u4 {};  // It is only ever in a word of eight.
using f32 = float;
using f64 = double;
using i8 = signed char;
using i32 = int;

template <class T, class U>
inline constexpr bool kSame = false;
template <class T>
inline constexpr bool kSame<T, T> = true;

template <class T>
inline constexpr u32 kBitsOf = kSame<T, u4> ? 4 : 8 * sizeof(T);

template <bool First, class T, class U>
struct EitherOf {
  using Type = T;
};
template <class T, class U>
struct EitherOf<false, T, U> {
  using Type = U;
};
template <bool First, class T, class U>
using Either = typename EitherOf<First, T, U>::Type;

/// Values that one instruction loads or stores.
template <class T, u32 Count>
struct alignas(min<u32>(sizeof(T) * Count, 16)) Pack {
  T values[Count];
};

#ifdef __AMDGCN__
template <class T, u32 Count>
struct VectorOf {
  using Type [[gnu::vector_size(Count * sizeof(T))]] = T;
};
template <class T, u32 Count>
using Vector = typename VectorOf<T, Count>::Type;
#endif

template <u32 Bytes>
auto unsigned_of() {
  if constexpr (Bytes == 1) return u8{};
  if constexpr (Bytes == 2) return u16{};
#ifdef __AMDGCN__  // Its compiler would keep copies of a struct in memory.
  if constexpr (Bytes >= 4) return Vector<u32, Bytes / 4>{};
#else
  if constexpr (Bytes >= 4) return Pack<u32, Bytes / 4>{};
#endif
}
/// Plain bits, in the fewest registers.
template <u32 Bytes>
using Bits = decltype(unsigned_of<Bytes>());

template <class To, class From>
To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

/// Swizzled tiles need the alignment.
alignas(1024) extern __shared__ u8 shared_memory[];

/// An offset in shared memory. Kept in two parts, its constant one folds into the instruction.
struct Shared {
  u32 variable;
  u32 constant;

  template <class T>
  [[nodiscard]] T& as() const {
    return *reinterpret_cast<T*>(shared_memory + variable + constant);
  }
};

}  // namespace heddle::kernel
