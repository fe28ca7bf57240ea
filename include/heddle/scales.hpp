#pragma once

#include <cstdint>

#include "heddle/export.hpp"
#include "heddle/stream.hpp"
#include "heddle/view.hpp"

namespace heddle {

/// The rows and columns of a matrix that share one scale. The last of each way may be short.
struct ScaleBlock {
  static constexpr std::int64_t kAll = INT64_MAX;

  std::int64_t rows = kAll;
  std::int64_t columns = kAll;

  static constexpr ScaleBlock tensor() { return {}; }
  static constexpr ScaleBlock row() { return {1, kAll}; }
  static constexpr ScaleBlock column() { return {kAll, 1}; }

  [[nodiscard]] constexpr ScaleBlock transposed() const { return {columns, rows}; }
  bool operator==(const ScaleBlock&) const = default;
};

/// What a matrix's stored values are multiplied by.
struct Scales {
  /// One for each block, on the matrix's device, with any strides. `gemm` takes only f32.
  ConstView values;
  ScaleBlock block{};

  /// For the matrix's transpose.
  [[nodiscard]] Scales transposed() const { return {values.transposed(), block.transposed()}; }
};

/// Enqueues `quantized = x / scales`. Each scale is its block's largest magnitude over the largest
/// value of `quantized`'s type, and is never 0. For FP8, the block is one that `gemm` takes. For 4
/// bits it is a run of a contiguous row or column.
HEDDLE_API void quantize(const ConstView& x, const View& quantized, const View& scales,
                         ScaleBlock block, Stream& stream);

}  // namespace heddle
