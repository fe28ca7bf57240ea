#pragma once

// Packed weights, which are always B here. Their strips are what the micro-kernel reads.

#include "cpu/simd/blocks.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

class Strips {
 public:
  static constexpr int64_t kWidth = abi::kStripLines;

  Strips(const Job& job, int half)
      : b_(job.problem.b),
        data_(static_cast<const std::byte*>(job.b(half))),
        table_(job.arguments.tables.packed[job.swapped ? 0 : half]),
        has_zero_points_(job.problem.packing.zero_points) {}

  /// How many columns lie in one strip, from this one on.
  [[nodiscard]] int64_t run_from(int64_t column) const { return kWidth - line(column) % kWidth; }

  /// The next k is kWidth elements on. With 4 bits, an element is a byte with two k.
  template <class Element>
  [[nodiscard]] const Element* at(int64_t batch, int64_t k, int64_t column) const {
    const int64_t first =
        batch * b_.strides.batch + line(column) / kWidth * kWidth * b_.strides.column;
    const int shift = b_.type == Type::u4 ? 1 : 0;
    return reinterpret_cast<const Element*>(data_) + (first >> shift) + (k >> shift) * kWidth +
           line(column) % kWidth;
  }

  /// Widens a block into a panel whose rows are `pitch` apart.
  template <class T>
  void read(T* to, int64_t pitch, const Tile& block) const {
    for (int64_t done = 0; done < block.columns; done += run_from(block.column + done)) {
      const int64_t column = block.column + done;
      const Tile part{block.batch, block.row, column, block.rows,
                      abi::min(run_from(column), block.columns - done)};
      if (b_.type == Type::u4) {
        read_nibbles(to + done, pitch, part);
        continue;
      }
      with_format<T>(b_.type, [&]<class Format>(Format) {
        const auto* from = at<typename Format::Stored>(part.batch, part.row, column);
        for (int64_t row = 0; row < part.rows; ++row)
          widen_row<Format>(to + done + row * pitch, from + row * kWidth, 1, part.columns);
      });
    }
  }

 private:
  [[nodiscard]] int64_t line(int64_t column) const { return table_.first_line + column; }

  template <class T>
  void read_nibbles(T* to, int64_t pitch, const Tile& part) const {
    const int64_t end = part.row + part.rows;
    std::array<float, kWidth> usual;
    usual.fill(abi::kUsualZero);
    for (int64_t k = part.row; k < end; ++k, to += pitch) {
      const auto* from = at<std::uint8_t>(part.batch, k, part.column);
      const float* zeros = has_zero_points_ ? table_.at(part.batch, part.column, k) : usual.data();
      const int shift = k % 2 * 4;
      int64_t i = 0;
      if constexpr (std::is_same_v<T, float>) {
        for (; i + kLanes<T> <= part.columns; i += kLanes<T>) {
          const auto bytes = extend<std::int32_t, kLanes<T>>(
              extend<std::uint16_t, kLanes<T>>(load<std::uint8_t, kLanes<T>>(from + i)));
          store(to + i, convert<float>(bytes >> shift & 15) - load<float>(zeros + i));
        }
      }
      for (; i < part.columns; ++i) to[i] = static_cast<float>(from[i] >> shift & 15) - zeros[i];
    }
  }

  const Matrix& b_;
  const std::byte* data_;
  const abi::Table& table_;
  bool has_zero_points_;
};

}  // namespace heddle::detail::cpu::HEDDLE_ISA
