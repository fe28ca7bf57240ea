#pragma once

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "heddle/view.hpp"
#include "kernels/abi/base.hpp"

namespace heddle::detail {

inline constexpr std::int64_t kMaxExtent = (std::int64_t{1} << 31) - 1;
inline constexpr int kMaxAlignment = 256;

/// A checked view without its pointer, in normal form: equal layouts have equal strides, and a
/// broadcast batch has one matrix and stride 0.
struct Matrix {
  Shape shape;
  Strides strides;
  Type type = Type::f32;
  std::int32_t alignment = 0;  // Of the address, in bytes, up to kMaxAlignment.

  /// Whether rows are contiguous and do not overlap.
  [[nodiscard]] bool row_major() const {
    return strides.column == 1 && strides.row >= shape.columns;
  }
  [[nodiscard]] bool column_major() const { return !row_major() && transposed().row_major(); }
  /// Whether the elements of a row lie closer together than those of a column.
  [[nodiscard]] bool rows_are_lines() const {
    return std::abs(strides.column) <= std::abs(strides.row);
  }
  [[nodiscard]] bool empty() const {
    return shape.rows == 0 || shape.columns == 0 || shape.batch == 0;
  }
  [[nodiscard]] Matrix transposed() const {
    const Shape flipped{shape.columns, shape.rows, shape.batch};
    return {flipped, {strides.column, strides.row, strides.batch}, type, alignment};
  }
  [[nodiscard]] Matrix transposed_if(bool flip) const { return flip ? transposed() : *this; }
  /// Kernels take inputs and outputs in one form, and write only through the latter.
  [[nodiscard]] abi::Tensor tensor(const void* data) const {
    return {const_cast<void*>(data), strides.row, strides.column, strides.batch};
  }
  bool operator==(const Matrix&) const = default;
};

/// Refuses a view with an unknown type, sizes past the limits, an address that its type does not
/// allow, or a span that cannot fit in memory. Errors start with `what`.
Matrix describe(const ConstView& view, std::string_view what);
/// The same, but it takes types of 4 bits too.
Matrix describe_any(const ConstView& view, std::string_view what);

/// The data may be null, and so takes no arithmetic as a pointer.
inline const void* advanced(const void* data, std::int64_t bytes) {
  return std::bit_cast<const void*>(std::bit_cast<std::intptr_t>(data) + bytes);
}

/// The widest power of two, up to 16 bytes, that every row of a matrix starts and ends on.
abi::u32 whole_piece_bytes(const Matrix& lines);

/// The bytes that a matrix's elements lie within, relative to its first element.
struct Span {
  std::int64_t begin;
  std::int64_t end;
};
Span span_of(const Matrix& matrix);

}  // namespace heddle::detail
