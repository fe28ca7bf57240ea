#pragma once

// How packed weights lie in memory. A line is a row of A, or a column of B.

#include "kernels/abi/scales.hpp"

namespace heddle::abi {

enum class Form : u8 {
  plain,      // An ordinary matrix.
  strips,     // The CPU's: for each kStripLines lines, a row for each k, or each two of 4 bits.
  fragments,  // Lines of 4 or 8 bits, with each 16 bytes in the order of fragment_k.
  sparse,     // Lines of the two 16-bit values that each four keeps. A table has their places.
};

inline constexpr u32 kStripLines = 32;
inline constexpr u32 kPackedPiece = 16;  // Bytes.
/// A u64 has the places of so much of k: two bits for each value, the first lowest.
inline constexpr u32 kPlacesDepth = 64;
/// Four bits are packed as a u4, and this is their zero point unless there is a table of f32.
inline constexpr int kUsualZero = 8;

/// The k, within its piece, of the i-th element of one of the piece's four words. A word is what
/// one lane gives to wgmma, and neighbours along k lie 16 bits apart, so that one mask takes a
/// pair.
constexpr u32 fragment_k(u32 word, u32 i, u32 bits) {
  const u32 pairs = 16 / bits;
  return i % pairs * 8 + 2 * word + i / pairs;
}

/// Of the one operand of a GEMM that may be packed.
struct PackedOperand {
  Form form = Form::plain;
  bool of_b = false;
  bool zero_points = false;

  [[nodiscard]] constexpr bool any() const { return form != Form::plain; }
  [[nodiscard]] constexpr bool has_table() const { return zero_points || form == Form::sparse; }
  [[nodiscard]] constexpr Form form_of(bool b) const { return b == of_b ? form : Form::plain; }
  constexpr bool operator==(const PackedOperand&) const = default;
};

}  // namespace heddle::abi
