#pragma once

// Quantizing takes a tile of kSpan x kSpan at a time, on every device. A magnitude or a scale is
// held as its bits, which order as the numbers do, with NaN above them all.

#include "kernels/abi/fp8.hpp"
#include "kernels/abi/scales.hpp"

namespace heddle::abi::quantize {

inline constexpr u32 kThreads = 256;
inline constexpr u32 kRun = 8;  // A thread's neighbours along a row.
inline constexpr u32 kAcross = kSpan / kRun;
inline constexpr u32 kDown = kThreads / kAcross;
inline constexpr u32 kSharedBytes = kDown * kSpan * sizeof(u32);

inline constexpr u32 kMagnitude = 0x7fff'ffff;
inline constexpr u32 kLeastScale = 0x0080'0000;  // The least normal f32.

/// Blocks that lie within a tile take only the first. Others take the rest in turn.
enum class Pass : u32 { all, clear, measure, cast };

constexpr u32 scale_for(u32 largest, float of_format) {
  const float scale = __builtin_bit_cast(float, largest) / of_format;
  return max(__builtin_bit_cast(u32, scale) & kMagnitude, kLeastScale);
}
constexpr u32 scale_for(u32 largest, Fp8 format) {
  return scale_for(largest, format.widen<float>(format.largest));
}

struct Arguments {
  Tensor x;
  Tensor quantized;
  Tensor scales;  // With a stride of 0 along a side that a block has all of.
  u32 rows;
  u32 columns;
  u32 batch;
  Pass pass;
  bool loads_runs;   // Whether each run is contiguous, aligned and whole: in x,
  bool stores_runs;  // and in the result.

  [[nodiscard]] constexpr u32 down() const { return ceil_div(rows, kSpan); }
  [[nodiscard]] constexpr u32 across() const { return ceil_div(columns, kSpan); }
  [[nodiscard]] constexpr u64 tiles() const { return u64{batch} * down() * across(); }
};

}  // namespace heddle::abi::quantize
