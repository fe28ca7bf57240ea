#include "ops/scales.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/error.hpp"
#include "ops/tensors.hpp"

namespace heddle::detail {
namespace {

constexpr std::int64_t kAll = ScaleBlock::kAll;

/// Of A or B, with a row for each group of lines.
ConstView by_lines(const Scales& scales, std::string_view what, const ConstView& operand, bool of_b,
                   const View& d) {
  const auto own = [&](ScaleBlock it) { return of_b ? it.transposed() : it; };
  if (!is_block_of_a(own(scales.block))) {
    refuse("{}'s block is {}, but must be the tensor, a {}, {} or {}", what, text(scales.block),
           of_b ? "column" : "row", text(own(kBlocksOfGemm[2])), text(kBlocksOfGemm[3]));
  }
  check_device(scales.values, what, d);
  check_batch(scales.values.shape(), what, d.shape());
  const ConstView view = checked_scales(scales, what, operand.shape(), of_b ? "B" : "A");
  return of_b ? view.transposed() : view;
}

}  // namespace

std::string text(ScaleBlock block) {
  const auto side = [](std::int64_t it) { return it == kAll ? "all" : std::to_string(it); };
  return side(block.rows) + " x " + side(block.columns);
}

bool is_block_of_a(ScaleBlock block) { return std::ranges::count(kBlocksOfGemm, block) > 0; }

Shape blocks_in(const Shape& matrix, ScaleBlock block) {
  const auto count = [](std::int64_t extent, std::int64_t side) {
    return side == kAll ? 1 : extent / side + (extent % side != 0 ? 1 : 0);
  };
  return {count(matrix.rows, block.rows), count(matrix.columns, block.columns), matrix.batch};
}

ConstView checked_scales(const Scales& scales, std::string_view what, const Shape& matrix,
                         std::string_view matrix_name) {
  if (const Type type = describe(scales.values, what).type; type != Type::f32)
    fail(ErrorCode::unsupported, "{} is {}, but must be f32", what, name(type));
  return fitted_to_blocks(scales, what, matrix, matrix_name);
}

void check_takes_spans(std::string_view what, Type a, Type b) {
  if (bits(a) > 16 || sum_of(a, b) != Type::f32)
    fail(ErrorCode::unsupported, "{} varies along k, which it cannot with A and B of {}", what,
         name(a));
}

ConstView fitted_to_blocks(const Scales& scales, std::string_view what, const Shape& matrix,
                           std::string_view matrix_name) {
  const auto& [view, block] = scales;
  const Shape wanted = blocks_in({matrix.rows, matrix.columns, view.shape().batch}, block);
  if (view.shape() == wanted) return view;
  if (std::max(block.rows, block.columns) == kAll && view.transposed().shape() == wanted)
    return view.transposed();
  refuse("{} is {} x {}, but must be {} x {}: {} is {} x {}, and its blocks are {}", what,
         view.shape().rows, view.shape().columns, wanted.rows, wanted.columns, matrix_name,
         matrix.rows, matrix.columns, text(block));
}

OperandScales::OperandScales(const Scales& scales, std::string_view what, const ConstView& operand,
                             GemmOperand of, const View& d)
    : name(what),
      view(by_lines(scales, what, operand, of == GemmOperand::b, d)),
      matrix(describe(view, what)),
      of_(of),
      block_(of == GemmOperand::b ? scales.block.transposed() : scales.block),
      in_blocks_(std::cmp_equal(block_.rows, abi::kSpan)) {}

OperandScales::OperandScales(const Packed& packed, const PackedLayout::Part& part,
                             std::string_view what, GemmOperand of)
    : name(what),
      view(part.table(packed.memory.get()).values.data, Type::f32, part.matrix.shape,
           part.matrix.strides, packed.device),
      matrix(part.matrix),
      of_(of),
      block_{1, part.depth},
      in_blocks_(packed.layout.scales_in_blocks) {}

OperandScales OperandScales::from(std::int64_t line) const {
  OperandScales rest = *this;
  rest.first_line_ += line;
  return rest;
}

abi::Scaling OperandScales::scaling() const {
  if (block_.columns == kAll) return abi::Scaling::whole_k;
  return in_blocks_ && first_line_ % abi::kSpan == 0 ? abi::Scaling::blocks : abi::Scaling::lines;
}

abi::Table OperandScales::table() const {
  abi::Tensor values = matrix.tensor(view.data());
  if (block_.rows == kAll) values.row_stride = 0;
  if (block_.columns == kAll) values.column_stride = 0;
  const auto shift = [](std::int64_t side) {
    return static_cast<abi::u16>(std::countr_zero<abi::u64>(side));
  };
  return {values, static_cast<abi::u32>(first_line_), shift(block_.rows), shift(block_.columns)};
}

std::pair<Matrix, const void*> OperandScales::input(const Shape& d) const {
  const abi::Tensor values = table().values;
  Matrix input{{d.rows, d.columns, matrix.shape.batch},
               {of_ == GemmOperand::a ? values.row_stride : 0,
                of_ == GemmOperand::b ? values.row_stride : 0, values.batch_stride},
               Type::f32,
               sizeof(float)};
  return {input, advanced(view.data(), bytes_of(Type::f32, first_line_ * values.row_stride))};
}

}  // namespace heddle::detail
