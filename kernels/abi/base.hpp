#pragma once

// Headers in abi/ are compiled for both the host and the device. The run-time compiler has no
// standard library, so they use none.

namespace heddle::abi {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

template <class T>
constexpr T min(T a, T b) {
  return a < b ? a : b;
}

template <class T>
constexpr T max(T a, T b) {
  return a < b ? b : a;
}

template <class T, class U>
constexpr T ceil_div(T value, U divisor) {
  return (value + static_cast<T>(divisor) - 1) / static_cast<T>(divisor);
}

template <class T, class U>
constexpr T round_up(T value, U multiple) {
  return ceil_div(value, multiple) * static_cast<T>(multiple);
}

/// Where a byte goes in shared memory whose lines of `width` bytes are swizzled, so that the same
/// 16 bytes of eight lines lie in different banks. TMA and wgmma do the same.
constexpr u32 swizzled(u32 offset, u32 width) {
  return offset ^ (((offset >> 7) & (width / 16 - 1)) << 4);
}

/// A batch of matrices. Strides are in elements.
struct Tensor {
  void* data;
  i64 row_stride;
  i64 column_stride;
  i64 batch_stride;

  template <class T>
  [[nodiscard]] constexpr T* at(i64 batch, i64 row, i64 column) const {
    return static_cast<T*>(data) + batch * batch_stride + row * row_stride + column * column_stride;
  }
  [[nodiscard]] constexpr Tensor transposed() const {
    return {data, column_stride, row_stride, batch_stride};
  }
};

}  // namespace heddle::abi
