#pragma once

#include "core/problem.hpp"
#include "heddle/gemm.hpp"
#include "ops/factor.hpp"
#include "ops/lowering.hpp"

namespace heddle::detail {

/// A call to `gemm`, split into what decides its plan and what does not.
class GemmCall {
 public:
  /// Refuses types, shapes and options that are wrong wherever the data lies. With
  /// `counters`, the signals are Transformer Engine's: so many even chunks, whose flags must equal
  /// their value.
  GemmCall(const ConstView& a, const ConstView& b, const View& d, const GemmOptions& options,
           std::int32_t counters = 0);

  /// Whether it writes nothing. The reductions of an empty D are zeros, and are written.
  [[nodiscard]] bool empty() const;
  /// The two halves of the API, for the options that it was made with.
  void enqueue(Stream& stream, const GemmOptions& options) const;
  [[nodiscard]] Plan prepare(Device device) const;

  Request request;
  Arguments arguments;
  Few<Operand, 16 + kMaxInputs + kMaxTensors> operands;  // Those that it touches.

 private:
  /// Of A, of B, and of B's second half.
  using AllScales = std::array<std::optional<OperandScales>, 3>;

  /// With a gate, `b` is its first matrix.
  struct Factors {
    Factor a;
    Factor b;
    std::optional<Factor> up{};
  };

  /// `each` is D, with a batch that has a matrix for each product.
  void take_product(Factors& factors, const View& d, const View& each, const Term* up);
  void take_packing(const Factors& factors, const GemmOptions& options);
  void touch_factors(const Factors& factors);
  AllScales take_scales(const Factors& factors, const View& d);
  void take_scalars(const Lowering& epilogue, const GemmOptions& options);
  void take_outputs(const Lowering& epilogue, const View& d, const View& each);
  void take_inputs(const Lowering& epilogue, const AllScales& scales, const View& d,
                   const GemmOptions& options);
  void take_options(const GemmOptions& options);
  void take_signals(const Signals& signals, std::int32_t counters, Device device);
  void take_groups(const Groups& groups, const Matrix& ends);
  void touch(std::string_view name, const Matrix& matrix, const void* data, Device device,
             Operand::Use use);
};

}  // namespace heddle::detail
