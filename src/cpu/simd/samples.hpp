#pragma once

// Moves parts of a sample of the dot interaction between the caller's tensors and f32 on the stack.

#include "core/types.hpp"
#include "cpu/simd/blocks.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

/// Some features.
struct Band {
  int64_t first;
  int64_t size;

  static Band at(const Interaction& call, int64_t first) {
    return {first, abi::min(kInteractionBand, call.packing.features - first)};
  }
};

/// A band's features by a run of dim.
struct alignas(kCacheLine) SamplePanel {
  static constexpr int64_t kPitch = kInteractionRun + Panels::kPadding;
  float rows[kInteractionBand][kPitch];

  /// Rows end in zeros, up to a whole vector.
  void read(const Interaction::Features& x, const Tile& block) {
    const int64_t dense = block.row == 0 ? 1 : 0;
    for (int64_t row = 0; row < block.rows && block.columns % kLanes<float> != 0; ++row)
      store(&rows[row][block.columns / kLanes<float> * kLanes<float>], Vector<float>{});
    read_block(rows[0], kPitch, x.first.matrix, x.first.data,
               {block.batch, 0, block.column, dense, block.columns});
    read_block(
        rows[dense], kPitch, x.rest.matrix, x.rest.data,
        {block.batch, block.row + dense - 1, block.column, block.rows - dense, block.columns});
  }
};

/// Asks for the next sample's features one by one, so that memory works while this one is
/// multiplied.
class NextSample {
 public:
  NextSample(const Interaction& call, const Interaction::Features& features, const Tile& block)
      : features_(features),
        block_(block),
        element_bytes_(bytes_of(call.type)),
        end_(block.batch + 1 < call.batch && features.rest.matrix.strides.column == 1
                 ? block.row + block.rows
                 : 0) {}

  void prefetch_a_feature() {
    if (block_.row >= end_) return;
    const int64_t feature = block_.row++;
    const Interaction::Array& array = feature == 0 ? features_.first : features_.rest;
    const char* from = array.tensor().at<char>((block_.batch + 1) * element_bytes_,
                                               abi::max<int64_t>(feature - 1, 0) * element_bytes_,
                                               block_.column * element_bytes_);
    for (int64_t byte = 0; byte < block_.columns * element_bytes_; byte += kCacheLine)
      __builtin_prefetch(from + byte, 0, 2);
  }

 private:
  const Interaction::Features& features_;
  Tile block_;
  int64_t element_bytes_;
  int64_t end_;
};

/// The pairs of two bands. In the packed row, those of each of the `lines` follow one another.
class PairRuns {
 public:
  /// Of such a line: its place in its band, its first pair's in the `others`, and their number.
  struct Run {
    int64_t line;
    int64_t other;
    int64_t count;
    float* values;
  };

  PairRuns(const Interaction& call, int64_t sample, Band lines, Band others)
      : call_(call), sample_(sample), lines_(lines), others_(others) {}

  void for_each(auto visit) {
    const abi::interaction::Packing& packing = call_.packing;
    const int64_t self = packing.diagonal ? 1 : 0;
    float* values = values_;
    for (int64_t line = 0; line < lines_.size; ++line) {
      const int64_t own = lines_.first + line - others_.first;
      const int64_t begin = packing.upper ? abi::max<int64_t>(own + 1 - self, 0) : 0;
      const int64_t end = packing.upper ? others_.size : abi::min(others_.size, own + self);
      if (begin >= end) continue;
      visit(Run{line, begin, end - begin, values});
      values += end - begin;
    }
  }

  void read() {
    Matrix matrix = call_.packed.matrix;
    matrix.type = call_.type;
    for_each_stretch([&](const Tile& stretch, float* values) {
      read_block(values, 0, matrix, call_.packed.data, stretch);
    });
  }
  void write() {
    for_each_stretch([&](const Tile& stretch, const float* values) {
      write_block(call_.packed.matrix, call_.packed.tensor().data, stretch, values);
    });
  }

 private:
  /// With only one band, all the runs follow one another too.
  void for_each_stretch(auto move) {
    const abi::interaction::Packing& packing = call_.packing;
    if (packing.features <= kInteractionBand)
      return move({0, sample_, packing.dim, 1, packing.pairs()}, values_);
    for_each([&](const Run& run) {
      const auto line = static_cast<abi::u32>(lines_.first + run.line);
      const auto other = static_cast<abi::u32>(others_.first + run.other);
      move({0, sample_, packing.column_of(abi::max(line, other), abi::min(line, other)), 1,
            run.count},
           run.values);
    });
  }

  const Interaction& call_;
  int64_t sample_;
  Band lines_;
  Band others_;
  float values_[(kInteractionBand + 1) * kInteractionBand];  // A run may be written past its end.
};

/// Copies the bits of so many elements of a row. A `from` with no strides repeats one element.
inline void copy_elements(const abi::Tensor& to, const abi::Tensor& from, int64_t count,
                          int64_t element_bytes) {
  const bool together = to.column_stride == 1 && from.column_stride == 1;
  for (int64_t i = 0; i < count; i += together ? count : 1) {
    std::memcpy(to.at<char>(0, 0, i * element_bytes), from.at<char>(0, 0, i * element_bytes),
                (together ? count : 1) * element_bytes);
  }
}

/// The part of an array that starts at an element.
inline abi::Tensor from_element(const Interaction::Array& array, int64_t batch, int64_t row,
                                int64_t column) {
  const int64_t bytes = bytes_of(array.matrix.type);
  return array.matrix.tensor(array.tensor().at<char>(batch * bytes, row * bytes, column * bytes));
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
