#pragma once

#include "core/problem.hpp"
#include "heddle/gemm.hpp"
#include "ops/lowering.hpp"
#include "ops/operand.hpp"

namespace heddle::detail {

/// A call to `gemm`, split into what decides its plan and what does not.
class GemmCall {
 public:
  /// Refuses types, shapes and options that are wrong wherever the data lies.
  GemmCall(const ConstView& a, const ConstView& b, const View& d, const GemmOptions& options);

  /// Whether it writes nothing. The reductions of an empty D are zeros, and are written.
  [[nodiscard]] bool empty() const;

  Request request;
  Arguments arguments;
  Few<Operand, 4 + kMaxInputs + kMaxTensors> operands;  // Those that it touches.

 private:
  void take_product(const ConstView& a, const ConstView& b, const View& d, const Term* up);
  void take_scalars(const Lowering& epilogue, const GemmOptions& options);
  void take_outputs(const Lowering& epilogue, const View& d);
  void take_inputs(const Lowering& epilogue, const View& d, const GemmOptions& options);
  void take_options(const GemmOptions& options);
  void touch(std::string_view name, const Matrix& matrix, const void* data, Device device,
             Operand::Use use);
};

}  // namespace heddle::detail
