#include "python/binding/operands.hpp"

#include "ops/scales.hpp"

namespace heddle::python {

Dims Weights::shape() const {
  const auto [rows, columns, batch] = view.shape();
  return has_batch ? Dims{batch, rows, columns} : Dims{rows, columns};
}

Array take_operand(Call& call, nb::handle operand, std::string_view name) {
  if (nb::isinstance<Weights>(operand)) {
    const auto& weights = nb::cast<const Weights&>(operand);
    const Dims shape = weights.shape();
    return {.name = name,
            .shape = shape,
            .strides = packed_strides(shape),
            .device = weights.view.device(),
            .packed = weights.view,
            .has_scales = weights.has_scales};
  }
  Array array = call.take(operand, name);
  if (array.rank() == 0) refuse("{} has no axes, but must have at least one", name);
  return array;
}

ConstView operand_view(const Array& operand, const Frame& frame, std::int64_t call, bool tf32) {
  if (operand.packed) return *operand.packed;
  return frame.view(operand, multiplied_as(operand.type(), tf32), call);
}

const Array* take_scales(Call& call, Frame& frame, nb::handle scales, std::string_view name,
                         GemmOperand of) {
  if (!scales) return nullptr;
  Array array = call.take(scales, name);
  const bool of_a = of == GemmOperand::a;
  if (of_a && array.rank() == 1) array.add_axis(0);
  return &frame.add_matrices(std::move(array),
                             of_a ? Frame::Rows::of_result : Frame::Rows::its_own);
}

std::optional<Scales> scales_for(const Array& operand, const Array* scales, GemmOperand of,
                                 const Frame& frame, std::int64_t call) {
  if (scales == nullptr) return {};
  std::vector<std::string> shapes;
  for (const ScaleBlock of_a : detail::kBlocksOfGemm) {
    const ScaleBlock block = of == GemmOperand::a ? of_a : of_a.transposed();
    const Shape wanted = detail::blocks_in({operand.rows(), operand.columns()}, block);
    if (wanted == Shape{scales->rows(), scales->columns()})
      return Scales{frame.view(*scales, call), block};
    shapes.push_back(fmt::format("{} for blocks of {}", text({wanted.rows, wanted.columns}),
                                 detail::text(block)));
  }
  refuse("{} has matrices of {}, but {} has those of {}, so they must be {}", scales->name,
         text({scales->rows(), scales->columns()}), operand.name,
         text({operand.rows(), operand.columns()}), fmt::join(shapes, ", or "));
}

Array take_output(Call& call, nb::handle output, std::string_view name, const Dims& shape) {
  Array array = call.take(output, name, Call::Use::written);
  if (array.shape != shape)
    refuse("{} has shape {}, but the result has shape {}", name, text(array.shape), text(shape));
  return array;
}

}  // namespace heddle::python
