#pragma once

#include "core/matrix.hpp"
#include "core/program.hpp"
#include "heddle/scales.hpp"
#include "kernels/abi/quantize.hpp"

namespace heddle::detail {

/// A checked call of `quantize`. The rows of x are its lines.
struct Quantization {
  Matrix x;
  Matrix quantized;
  Matrix scales;
  ScaleBlock block;
  const void* x_data;
  void* quantized_data;
  void* scales_data;

  [[nodiscard]] bool joins_rows() const { return block.rows > 1; }
  [[nodiscard]] bool joins_columns() const { return block.columns > 1; }
  /// In their order. None is empty.
  [[nodiscard]] Few<abi::quantize::Arguments, 3> passes() const;
};

}  // namespace heddle::detail
