#pragma once

#include "kernels/abi/base.hpp"

namespace heddle::abi {

/// A span is so much of k. Block scales change, and sums of FP8 move into true f32, once a span.
inline constexpr u32 kSpan = 128;

/// How the scales of A or B vary. A line is a row of A, or a column of B.
enum class Scaling : u8 {
  none,
  whole_k,  // Not along k, so the epilogue applies them.
  lines,    // With each span, and perhaps with each line.
  blocks,   // With each span, and with each kSpan lines from the first on.
};

constexpr bool by_span(Scaling scaling) { return scaling >= Scaling::lines; }

struct Scalings {
  Scaling a = Scaling::none;
  Scaling b = Scaling::none;

  [[nodiscard]] constexpr bool by_span() const { return abi::by_span(a) || abi::by_span(b); }
  [[nodiscard]] constexpr Scalings swapped_if(bool swap) const {
    return swap ? Scalings{b, a} : *this;
  }
  constexpr bool operator==(const Scalings&) const = default;
};

/// The scales of an operand, however they vary.
struct ScaleTable {
  Tensor values;   // A row for each group of lines, and a column for each span.
  u32 line_shift;  // The logarithm of the lines in a group.
  u32 first_line;  // Of a gate's second half, among those of B.

  [[nodiscard]] constexpr const float* at(i64 batch, u32 line, u32 span) const {
    return values.at<float>(batch, (first_line + line) >> line_shift, span);
  }
};

struct ScaleTables {
  ScaleTable a;
  ScaleTable b[2];  // For each half.
};

}  // namespace heddle::abi
