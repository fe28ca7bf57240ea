#pragma once

// A product's operands, scales and outputs, on their way from Python to the library.

#include "python/binding/call.hpp"
#include "python/binding/frame.hpp"

namespace heddle::python {

/// Python's PackedWeights.
struct Weights {
  PackedWeights packed;
  ConstView view;
  bool has_batch;
  bool has_scales;

  [[nodiscard]] Dims shape() const;
};

/// An array, or packed weights.
Array take_operand(Call& call, nb::handle operand, std::string_view name);
ConstView operand_view(const Array& operand, const Frame& frame, std::int64_t call, bool tf32);

/// Null for a null handle.
const Array* take_scales(Call& call, Frame& frame, nb::handle scales, std::string_view name,
                         GemmOperand of);
/// Their shape tells their block.
std::optional<Scales> scales_for(const Array& operand, const Array* scales, GemmOperand of,
                                 const Frame& frame, std::int64_t call);

/// It must have exactly this shape.
Array take_output(Call& call, nb::handle output, std::string_view name, const Dims& shape);

}  // namespace heddle::python
