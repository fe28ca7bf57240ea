#include <algorithm>

#include "core/error.hpp"
#include "ops/operand.hpp"
#include "ops/scales.hpp"
#include "ops/tensors.hpp"
#include "runtime/registry.hpp"

namespace heddle::detail {
namespace {

void check_quantization(const ConstView& x, const View& quantized, const View& scales,
                        ScaleBlock block) {
  if (x.type() != Type::f16 && x.type() != Type::bf16 && x.type() != Type::f32)
    fail(ErrorCode::unsupported, "x is {}, but must be f16, bf16 or f32", name(x.type()));
  if (!info(quantized.type()).is_fp8()) {
    fail(ErrorCode::unsupported, "quantized is {}, but must be {}", name(quantized.type()),
         names_of_types(&TypeInfo::is_fp8));
  }
  const Shape shape = x.shape();
  if (const Shape given = quantized.shape(); given != shape) {
    refuse("quantized is {} x {} with batch {}, but x is {} x {} with batch {}", given.rows,
           given.columns, given.batch, shape.rows, shape.columns, shape.batch);
  }
  if (scales.shape().batch != shape.batch)
    refuse("scales has batch {}, but x has batch {}", scales.shape().batch, shape.batch);
  if (!is_block_of_a(block) && !is_block_of_a(block.transposed())) {
    refuse("block is {}, but must be the tensor, a row, a column, 1 x 128, 128 x 1 or 128 x 128",
           text(block));
  }
}

}  // namespace
}  // namespace heddle::detail

namespace heddle {

void quantize(const ConstView& x, const View& quantized, const View& scales, ScaleBlock block,
              Stream& stream) {
  using namespace detail;
  Queue& queue = queue_of(stream);
  const Matrix from = describe(x, "x");
  const Matrix to = describe_written(quantized, "quantized");
  check_quantization(x, quantized, scales, block);
  const Matrix table =
      describe_written(checked_scales({scales, block}, "scales", x.shape(), "x"), "scales");
  if (table.empty()) return;

  const std::array<Operand, 3> operands{
      {{"scales", table, scales.data(), scales.device(), Operand::Use::written},
       {"quantized", to, quantized.data(), quantized.device(), Operand::Use::written},
       {"x", from, x.data(), x.device(), Operand::Use::read}}};
  check_memory({operands.data(), to.empty() ? 1 : operands.size()}, {}, stream.device());
  const bool flip = !from.rows_are_lines();
  entry_of(stream.device())
      .quantizer()
      .run({from.transposed_if(flip), to.transposed_if(flip), table.transposed_if(flip),
            flip ? block.transposed() : block, x.data(), quantized.data(), scales.data()},
           queue);
}

}  // namespace heddle
