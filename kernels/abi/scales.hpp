#pragma once

#include "kernels/abi/base.hpp"

namespace heddle::abi {

/// A span is so much of k, unless packed weights have shorter groups. Block scales change, and sums
/// of FP8 move into true f32, once a span.
inline constexpr u32 kSpan = 128;
inline constexpr u32 kLeastSpan = 32;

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
  u8 span = kSpan;

  [[nodiscard]] constexpr bool by_span() const { return abi::by_span(a) || abi::by_span(b); }
  [[nodiscard]] constexpr Scalings swapped_if(bool swap) const {
    return swap ? Scalings{b, a, span} : *this;
  }
  constexpr bool operator==(const Scalings&) const = default;
};

/// What an operand has for each group of lines and of k: scales, or what packed weights keep beside
/// their values.
struct Table {
  Tensor values;   // A row for each group of lines, and a column for each group of k.
  u32 first_line;  // Of a gate's second half, among those of B.
  u16 line_shift;  // The logarithms of the groups' sizes.
  u16 k_shift;

  template <class T = float>
  [[nodiscard]] constexpr const T* at(i64 batch, u32 line, u32 k) const {
    return values.at<T>(batch, (first_line + line) >> line_shift, k >> k_shift);
  }
};

struct Tables {
  Table a;
  Table b[2];       // For each half.
  Table packed[2];  // Zero points, or the places of sparse values.
};

}  // namespace heddle::abi
