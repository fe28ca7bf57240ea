#pragma once

// This folder is built once for each instruction set, into the namespace that HEDDLE_ISA names.

#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

#include "core/knobs.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

using std::int64_t;

inline constexpr Kernel kKernel = Kernel::HEDDLE_ISA;
inline constexpr int kVectorBytes = kKernel == Kernel::avx512 ? 64
                                    : kKernel == Kernel::avx2 ? 32
                                                              : 16;
inline constexpr int kVectorRegisters =
    kKernel == Kernel::avx512 || kKernel == Kernel::neon ? 32 : 16;
inline constexpr int kCacheLine = 64;

template <class T>
inline constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(Lanes * sizeof(T))]] = T;
};
template <class T, int Lanes = kLanes<T>>
using Vector = typename VectorOf<T, Lanes>::Type;

template <class T, int Lanes = kLanes<T>>
Vector<T, Lanes> load(const void* from) {
  Vector<T, Lanes> vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class V>
void store(void* to, V vector) {
  std::memcpy(to, &vector, sizeof vector);
}

template <class T>
void clear(T* to, int64_t count) {
  std::memset(to, 0, count * sizeof(T));
}

template <class T>
void add_to(T* to, const T* from, int64_t count) {
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) store(to + i, load<T>(to + i) + load<T>(from + i));
  for (; i < count; ++i) to[i] += from[i];
}

template <class T, int Lanes = kLanes<T>, class V>
Vector<T, Lanes> convert(V vector) {
  return __builtin_convertvector(vector, Vector<T, Lanes>);
}

/// The same, for integers of twice the width. GCC extends a whole vector in one instruction only if
/// it is spelled out lane by lane.
template <class T, int Lanes, class V>
Vector<T, Lanes> extend(V vector) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
    return Vector<T, Lanes>{vector[Lane]...};
  }(std::make_integer_sequence<int, Lanes>{});
}

/// The sum of the lanes, by halves.
template <class T, int Lanes = kLanes<T>>
T total(Vector<T, Lanes> vector) {
  if constexpr (Lanes == 2) {
    return vector[0] + vector[1];
  } else {
    return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
      return total<T, Lanes / 2>(__builtin_shufflevector(vector, vector, Lane...) +
                                 __builtin_shufflevector(vector, vector, (Lanes / 2 + Lane)...));
    }(std::make_integer_sequence<int, Lanes / 2>{});
  }
}

/// The elements of `x` and `y` in turn, from lane `First` on.
template <int First, class V, int... Lane>
V interleave(V x, V y, std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(x, y, (First + Lane / 2 + Lane % 2 * sizeof...(Lane))...);
}

/// Interleaving the two halves of a square, once for each bit of its side, transposes it.
template <class V, std::size_t Side>
[[gnu::always_inline]] inline void transpose(std::array<V, Side>& rows) {
  constexpr std::make_integer_sequence<int, Side> kSequence;
#pragma GCC unroll 4
  for (std::size_t bit = 1; bit < Side; bit *= 2) {
    std::array<V, Side> next;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < Side / 2; ++i) {
      next[2 * i] = interleave<0>(rows[i], rows[i + Side / 2], kSequence);
      next[2 * i + 1] = interleave<Side / 2>(rows[i], rows[i + Side / 2], kSequence);
    }
    rows = next;
  }
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
