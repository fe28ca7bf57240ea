#pragma once

// Moves blocks between the caller's matrices, of any type and strides, and row-major panels.

#include "cpu/simd/formats.hpp"
#include "cpu/tile.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

template <class Format, class T>
void widen_row(T* to, const typename Format::Stored* from, int64_t step, int64_t count) {
  int64_t i = 0;
  for (; step == 1 && i + kLanes<T> <= count; i += kLanes<T>) {
    store(to + i, Format::template read<kLanes<T>>(from + i));
  }
  for (; i < count; ++i) store(to + i, Format::template read<1>(from + i * step));
}

/// One square of vectors, from a matrix whose columns are contiguous and `step` apart.
template <class Format, class T>
void widen_square(T* to, int64_t pitch, const typename Format::Stored* from, int64_t step) {
  std::array<Vector<T>, kLanes<T>> square;
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<T>; ++i) square[i] = Format::template read<kLanes<T>>(from + i * step);
  transpose(square);
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<T>; ++i) store(to + i * pitch, square[i]);
}

/// Widens a block of a matrix into a panel whose rows are `pitch` apart.
template <class T>
void read_block(T* to, int64_t pitch, const Matrix& matrix, const void* data, const Tile& block) {
  with_format<T>(matrix.type, [&]<class Format>(Format) {
    const auto* from =
        matrix.tensor(data).at<typename Format::Stored>(block.batch, block.row, block.column);
    const auto [down, across, batch] = matrix.strides;
    const bool transposes = down == 1 && across != 1;
    const int64_t square_rows = transposes ? block.rows / kLanes<T> * kLanes<T> : 0;
    const int64_t square_columns = block.columns / kLanes<T> * kLanes<T>;
    for (int64_t column = 0; column < square_columns; column += kLanes<T>) {
      for (int64_t row = 0; row < square_rows; row += kLanes<T>) {
        widen_square<Format>(to + row * pitch + column, pitch, from + row + column * across,
                             across);
      }
    }
    for (int64_t row = square_columns == block.columns ? square_rows : 0; row < block.rows; ++row) {
      const int64_t first = row < square_rows ? square_columns : 0;
      widen_row<Format>(to + row * pitch + first, from + row * down + first * across, across,
                        block.columns - first);
    }
  });
}

/// Narrows values into a block of one row.
template <class T>
void write_row(const Matrix& matrix, void* data, const Tile& row, const T* from) {
  with_output_format<T>(matrix.type, [&]<class Format>(Format) {
    auto* to = matrix.tensor(data).at<typename Format::Stored>(row.batch, row.row, row.column);
    const int64_t step = matrix.strides.column;
    const int64_t count = row.columns;
    int64_t i = 0;
    for (; step == 1 && i + kLanes<T> <= count; i += kLanes<T>) {
      Format::template write<kLanes<T>>(to + i, load<T>(from + i));
    }
    for (; i < count; ++i) Format::template write<1>(to + i * step, load<T, 1>(from + i));
  });
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
