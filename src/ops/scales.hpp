#pragma once

// Checks scales against the matrix that they belong to. Errors start with `what`.

#include <array>
#include <optional>
#include <string_view>

#include "core/packed.hpp"
#include "heddle/scales.hpp"
#include "heddle/weights.hpp"
#include "kernels/abi/scales.hpp"

namespace heddle::detail {

/// For errors: "1 x 128", or "all x 1".
std::string text(ScaleBlock block);

/// Of lines by k. Those of B are their transposes.
inline constexpr std::array kBlocksOfGemm{ScaleBlock::tensor(), ScaleBlock::row(),
                                          ScaleBlock{1, abi::kSpan},
                                          ScaleBlock{abi::kSpan, abi::kSpan}};
bool is_block_of_a(ScaleBlock block);

Shape blocks_in(const Shape& matrix, ScaleBlock block);

/// The view with a row and a column for each of the blocks'. A vector may lie either way.
ConstView fitted_to_blocks(const Scales& scales, std::string_view what, const Shape& matrix,
                           std::string_view matrix_name);
/// The same, and they must be f32.
ConstView checked_scales(const Scales& scales, std::string_view what, const Shape& matrix,
                         std::string_view matrix_name);

/// Refuses operands whose scales cannot vary along k.
void check_takes_spans(std::string_view what, Type a, Type b);

/// The scales of A, or of one half of B. A line is a row of A, or a column of B.
class OperandScales {
 public:
  OperandScales(const Scales& scales, std::string_view what, const ConstView& operand,
                GemmOperand of, const View& d);
  /// Those that packed weights have inside.
  OperandScales(const Packed& packed, const PackedLayout::Part& part, std::string_view what,
                GemmOperand of);

  /// For the lines from `line` on.
  [[nodiscard]] OperandScales from(std::int64_t line) const;

  [[nodiscard]] abi::Scaling scaling() const;
  [[nodiscard]] abi::Table table() const;
  /// For whole_k, as an input of the epilogue: broadcast to D's shape.
  [[nodiscard]] std::pair<Matrix, const void*> input(const Shape& d) const;

  std::string_view name;
  ConstView view;  // A row for each group of lines.
  Matrix matrix;

 private:
  GemmOperand of_;
  ScaleBlock block_;  // Lines by k.
  bool in_blocks_;    // Whether each kSpan lines have the same.
  std::int64_t first_line_ = 0;
};

}  // namespace heddle::detail
