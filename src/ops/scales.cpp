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

/// Of lines by k.
constexpr auto kBlocksOfGemm =
    std::to_array<ScaleBlock>({{kAll, kAll}, {1, kAll}, {1, abi::kSpan}, {abi::kSpan, abi::kSpan}});

/// Of A or B, with a row for each group of lines.
ConstView by_lines(const Scales& scales, std::string_view what, const ConstView& operand, bool of_b,
                   const View& d) {
  const auto own = [&](ScaleBlock it) { return of_b ? it.transposed() : it; };
  if (!is_block_of_a(own(scales.block))) {
    refuse("{}'s block is {}, but must be the tensor, a {}, {} or {}", what, text(scales.block),
           of_b ? "column" : "row", text(own(kBlocksOfGemm[2])), text(kBlocksOfGemm[3]));
  }
  if (d.type() == Type::i32)
    fail(ErrorCode::unsupported, "{} is given, but D is i32; give D a float type", what);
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
    return side == kAll ? 1 : abi::ceil_div(extent, side);
  };
  return {count(matrix.rows, block.rows), count(matrix.columns, block.columns), matrix.batch};
}

ConstView checked_scales(const Scales& scales, std::string_view what, const Shape& matrix,
                         std::string_view matrix_name) {
  const auto& [view, block] = scales;
  describe(view, what);
  if (view.type() != Type::f32)
    fail(ErrorCode::unsupported, "{} is {}, but must be f32", what, name(view.type()));
  const Shape wanted = blocks_in({matrix.rows, matrix.columns, view.shape().batch}, block);
  if (view.shape() == wanted) return view;
  if (std::max(block.rows, block.columns) == kAll && view.transposed().shape() == wanted)
    return view.transposed();
  refuse("{} is {} x {}, but must be {} x {}: {} is {} x {}, and its blocks are {}", what,
         view.shape().rows, view.shape().columns, wanted.rows, wanted.columns, matrix_name,
         matrix.rows, matrix.columns, text(block));
}

OperandScales::OperandScales(const Scales& scales, std::string_view what, const ConstView& operand,
                             Of of, const View& d)
    : name(what),
      view(by_lines(scales, what, operand, of == Of::b, d)),
      matrix(describe(view, what)),
      of_(of),
      block_(of == Of::b ? scales.block.transposed() : scales.block) {}

OperandScales OperandScales::from(std::int64_t line) const {
  OperandScales rest = *this;
  rest.first_line_ += line;
  return rest;
}

abi::Scaling OperandScales::scaling() const {
  if (block_.columns == kAll) return abi::Scaling::whole_k;
  const bool whole_blocks =
      std::cmp_equal(block_.rows, abi::kSpan) && first_line_ % abi::kSpan == 0;
  return whole_blocks ? abi::Scaling::blocks : abi::Scaling::lines;
}

abi::ScaleTable OperandScales::table() const {
  abi::Tensor values = matrix.tensor(view.data());
  if (block_.rows == kAll) values.row_stride = 0;
  if (block_.columns == kAll) values.column_stride = 0;
  return {values, static_cast<abi::u32>(std::countr_zero<abi::u64>(block_.rows)),
          static_cast<abi::u32>(first_line_)};
}

std::pair<Matrix, const void*> OperandScales::input(const Shape& d) const {
  const abi::Tensor values = table().values;
  Matrix input{{d.rows, d.columns, matrix.shape.batch},
               {of_ == Of::a ? values.row_stride : 0, of_ == Of::b ? values.row_stride : 0,
                values.batch_stride},
               Type::f32,
               sizeof(float)};
  return {input, advanced(view.data(), bytes_of(Type::f32, first_line_ * values.row_stride))};
}

}  // namespace heddle::detail
