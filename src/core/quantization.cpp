#include "core/quantization.hpp"

#include <algorithm>
#include <utility>

#include "core/types.hpp"

namespace heddle::detail {
namespace {

bool has_whole_runs(const Matrix& matrix) {
  const std::int64_t run = bytes_of(matrix.type, abi::quantize::kRun);
  return matrix.strides.column == 1 && matrix.shape.columns % abi::quantize::kRun == 0 &&
         whole_piece_bytes(matrix) >= std::min<abi::u32>(run, 16);
}

}  // namespace

Few<abi::quantize::Arguments, 3> Quantization::passes() const {
  using abi::quantize::Pass;
  const auto [rows, columns, batch] = quantized.shape;
  abi::quantize::Arguments all{x.tensor(x_data),
                               quantized.tensor(quantized_data),
                               scales.tensor(scales_data),
                               static_cast<abi::u32>(rows),
                               static_cast<abi::u32>(columns),
                               static_cast<abi::u32>(batch),
                               Pass::all,
                               has_whole_runs(x),
                               has_whole_runs(quantized)};
  abi::quantize::Arguments clear = all;
  clear.pass = Pass::clear;
  if (block.rows == ScaleBlock::kAll) std::tie(all.scales.row_stride, clear.rows) = std::pair{0, 1};
  if (block.columns == ScaleBlock::kAll)
    std::tie(all.scales.column_stride, clear.columns) = std::pair{0, 1};

  if (quantized.empty()) return {clear};
  if (std::cmp_less_equal(std::max(std::min(rows, block.rows), std::min(columns, block.columns)),
                          abi::kSpan))
    return {all};
  Few<abi::quantize::Arguments, 3> passes{clear, all, all};
  passes[1].pass = Pass::measure;
  passes[2].pass = Pass::cast;
  return passes;
}

}  // namespace heddle::detail
