#pragma once

// Moves blocks between the caller's matrices, of any type and strides, and row-major panels.

#include "cpu/simd/formats.hpp"
#include "cpu/tile.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

template <class Format, class T>
[[gnu::flatten]] void widen_row(T* to, const typename Format::Stored* from, int64_t step,
                                int64_t count) {
  int64_t i = 0;
  for (; step == 1 && i + kLanes<T> <= count; i += kLanes<T>) {
    store(to + i, Format::template read<kLanes<T>>(from + i));
  }
  for (; i < count; ++i) store(to + i, Format::template read<1>(from + i * step));
}

/// One square of vectors, from a matrix whose columns are contiguous and `step` apart.
template <class Format, class T>
[[gnu::flatten]] void widen_square(T* to, int64_t pitch, const typename Format::Stored* from,
                                   int64_t step) {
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

/// As read_block, but from a matrix of any type. Integers become a T of std::uint32_t with their
/// sign.
template <class T>
void read_any_block(T* to, int64_t pitch, const Matrix& matrix, const void* data,
                    const Tile& block) {
  const auto by_way_of = [&]<class Wide>(Wide) {
    if constexpr (std::is_same_v<Wide, T>) {
      read_block(to, pitch, matrix, data, block);
    } else {
      using Signed =
          std::conditional_t<std::is_integral_v<T> || std::is_integral_v<Wide>, std::int32_t, T>;
      constexpr int64_t kRun = 64;
      std::array<Wide, kRun> run;
      for (int64_t row = 0; row < block.rows; ++row) {
        for (int64_t first = 0; first < block.columns; first += kRun) {
          const int64_t count = abi::min(kRun, block.columns - first);
          read_block(run.data(), 0, matrix, data,
                     {block.batch, block.row + row, block.column + first, 1, count});
          for (int64_t i = 0; i < count; ++i)
            to[row * pitch + first + i] = static_cast<Signed>(run[i]);
        }
      }
    }
  };
  if (matrix.type == Type::f64) return by_way_of(double{});
  if (matrix.type == Type::i32) return by_way_of(std::uint32_t{});
  by_way_of(float{});
}

/// Narrows a panel whose rows are `pitch` apart into a block of a matrix.
template <class T>
void write_block(const Matrix& matrix, void* data, const Tile& block, const T* from,
                 int64_t pitch = 0) {
  with_output_format<T>(matrix.type, [&]<class Format>(Format) {
    auto* to =
        matrix.tensor(data).at<typename Format::Stored>(block.batch, block.row, block.column);
    const auto [down, step, batch] = matrix.strides;
    const int64_t count = block.columns;
    for (int64_t row = 0, rows = block.rows; row < rows; ++row) {
      auto* const line = to + row * down;
      const T* const values = from + row * pitch;
      int64_t i = 0;
      for (; step == 1 && i + kLanes<T> <= count; i += kLanes<T>)
        Format::template write<kLanes<T>>(line + i, load<T>(values + i));
      for (; i < count; ++i) Format::template write<1>(line + i * step, load<T, 1>(values + i));
    }
  });
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
