#include <algorithm>

#include "core/error.hpp"
#include "ops/operand.hpp"
#include "ops/scales.hpp"
#include "ops/tensors.hpp"
#include "runtime/registry.hpp"

namespace heddle::detail {
namespace {

void check_quantization(const ConstView& x, const View& quantized, const View& scales) {
  if (x.type() != Type::f16 && x.type() != Type::bf16 && x.type() != Type::f32)
    fail(ErrorCode::unsupported, "x is {}, but must be f16, bf16 or f32", name(x.type()));
  const auto suits = [](const TypeInfo& it) { return it.is_fp8() || it.bits == 4; };
  if (!suits(info(quantized.type()))) {
    fail(ErrorCode::unsupported, "quantized is {}, but must be {}", name(quantized.type()),
         names_of_types(suits));
  }
  const Shape shape = x.shape();
  if (const Shape given = quantized.shape(); given != shape) {
    refuse("quantized is {} x {} with batch {}, but x is {} x {} with batch {}", given.rows,
           given.columns, given.batch, shape.rows, shape.columns, shape.batch);
  }
  if (scales.shape().batch != shape.batch)
    refuse("scales has batch {}, but x has batch {}", scales.shape().batch, shape.batch);
}

void check_fp8_block(ScaleBlock block) {
  if (!is_block_of_a(block) && !is_block_of_a(block.transposed())) {
    refuse("block is {}, but must be the tensor, a row, a column, 1 x 128, 128 x 1 or 128 x 128",
           text(block));
  }
}

/// The bytes of 4-bit values, with a row for each line that the blocks lie along.
Matrix bytes_of_nibbles(const View& quantized, ScaleBlock block) {
  const bool by_rows = block.rows == 1;
  const ScaleBlock run = by_rows ? block : block.transposed();
  if (run.rows != 1 || run.columns < 1 ||
      (run.columns != ScaleBlock::kAll && run.columns % abi::kLeastSpan != 0)) {
    refuse("block is {}, but for 4 bits it must be a row, a column, or a multiple of {} of one",
           text(block), abi::kLeastSpan);
  }
  const View lines = by_rows ? quantized : quantized.transposed();
  const auto [rows, columns, batch] = lines.shape();
  const auto [row, column, matrix] = lines.strides();
  if ((columns > 1 && column != 1) || (rows > 1 && row % 2 != 0) ||
      (batch > 1 && matrix % 2 != 0)) {
    refuse("quantized is {}, so with blocks of {} each {} must be contiguous, and start on a byte",
           name(quantized.type()), text(block), by_rows ? "row" : "column");
  }
  return describe_written({lines.data(),
                           Type::i8,
                           {rows, abi::ceil_div(columns, 2), batch},
                           {row / 2, 1, matrix / 2},
                           lines.device()},
                          "quantized");
}

/// The rows of x and of the scales are the lines of the result.
abi::pack::Nibbles nibbles_job(const Quantization& call, Type type) {
  const auto [lines, k, batch] = call.x.shape;
  return {source_of(call.x, call.x_data),
          call.quantized.tensor(call.quantized_data),
          call.scales.tensor(call.scales_data),
          static_cast<abi::u32>(lines),
          static_cast<abi::u32>(k),
          static_cast<abi::u32>(call.scales.shape.batch),
          static_cast<abi::u32>(std::min(call.block.columns, k)),
          static_cast<abi::u32>(call.scales.shape.columns),
          type == Type::u4 ? abi::kUsualZero : 0U};
}

}  // namespace
}  // namespace heddle::detail

namespace heddle {

void quantize(const ConstView& x, const View& quantized, const View& scales, ScaleBlock block,
              Stream& stream) {
  using namespace detail;
  Queue& queue = queue_of(stream);
  const Matrix from = describe(x, "x");
  const bool nibbles = bits(describe_any(quantized, "quantized").type) == 4;
  check_quantization(x, quantized, scales);
  if (!nibbles) check_fp8_block(block);
  const Matrix to =
      nibbles ? bytes_of_nibbles(quantized, block) : describe_written(quantized, "quantized");
  const Matrix table =
      describe_written(checked_scales({scales, block}, "scales", x.shape(), "x"), "scales");
  if (table.empty()) return;

  const std::array<Operand, 3> operands{
      {{"scales", table, scales.data(), scales.device(), Operand::Use::written},
       {"quantized", to, quantized.data(), quantized.device(), Operand::Use::written},
       {"x", from, x.data(), x.device(), Operand::Use::read}}};
  check_memory({operands.data(), to.empty() ? 1 : operands.size()}, {}, stream.device());
  const bool flip = nibbles ? block.rows != 1 : !from.rows_are_lines();
  const Quantization call{from.transposed_if(flip),
                          to.transposed_if(flip && !nibbles),
                          table.transposed_if(flip),
                          flip ? block.transposed() : block,
                          x.data(),
                          quantized.data(),
                          scales.data()};
  DeviceEntry& entry = entry_of(stream.device());
  nibbles ? entry.packer().enqueue(nibbles_job(call, quantized.type()), queue)
          : entry.quantizer().run(call, queue);
}

}  // namespace heddle
