#pragma once

// The epilogue's operations, on vectors.

#include <cmath>
#include <type_traits>

#include "cpu/simd/vector.hpp"
#include "kernels/abi/operations.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

/// The machine that kernels/abi/elementary.hpp describes.
template <class T>
struct Vectors {
  using Element = T;
  using Value = Vector<T>;
  using Word = Vector<std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>>;

  static Value fused(Value x, Value y, Value z) { return x * y + z; }
  static Value reciprocal(Value x) { return 1 / x; }
  static Value sqrt(Value x) {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) x[i] = std::sqrt(x[i]);
    return x;
  }
  static auto ordered(Value x) {
    return convert<std::conditional_t<std::is_integral_v<T>, std::int32_t, T>>(x);
  }
};

template <class T>
using Math = abi::Operations<Vectors<T>>;

/// A step of a reduction, which starts from 0.
template <class T>
Vector<T> joined(bool largest, Vector<T> so_far, Vector<T> term) {
  return largest ? Math<T>::max(so_far, Math<T>::abs(term)) : so_far + term;
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
