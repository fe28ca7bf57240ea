#pragma once

// Multiplies a block of an operand by its scales, in a panel whose rows are `pitch` apart.

#include "cpu/simd/vector.hpp"
#include "cpu/tile.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

/// Where the span that has `k` ends, or else `end`.
inline int64_t span_end(const abi::Table& table, int64_t k, int64_t end) {
  return table.values.column_stride == 0
             ? end
             : abi::min<int64_t>(((k >> table.k_shift) + 1) << table.k_shift, end);
}

/// For A, whose lines are rows.
template <class T>
void scale_rows(T* panel, int64_t pitch, const abi::Table& scales, const Tile& block) {
  const int64_t end = block.column + block.columns;
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t k = block.column; k < end; k = span_end(scales, k, end)) {
      const T scale = *scales.at(block.batch, block.row + row, k);
      T* const run = panel + row * pitch + (k - block.column);
      const int64_t count = span_end(scales, k, end) - k;
      int64_t i = 0;
      for (; i + kLanes<T> <= count; i += kLanes<T>) store(run + i, load<T>(run + i) * scale);
      for (; i < count; ++i) run[i] *= scale;
    }
  }
}

/// For B, whose lines are columns. The panel's rows are padded to whole vectors.
template <class T>
void scale_columns(T* panel, int64_t pitch, const abi::Table& scales, const Tile& block) {
  const int64_t end = block.row + block.rows;
  for (int64_t column = 0; column < block.columns; column += kLanes<T>) {
    for (int64_t k = block.row; k < end; k = span_end(scales, k, end)) {
      Vector<T> factors{};
      for (int i = 0; i < kLanes<T> && column + i < block.columns; ++i)
        factors[i] = *scales.at(block.batch, block.column + column + i, k);
      for (int64_t row = k - block.row; row < span_end(scales, k, end) - block.row; ++row) {
        T* const run = panel + row * pitch + column;
        store(run, load<T>(run) * factors);
      }
    }
  }
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
