#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "heddle/export.hpp"
#include "heddle/scales.hpp"
#include "heddle/stream.hpp"
#include "heddle/view.hpp"

namespace heddle {

/// A, which is m x k, or B, which is k x n.
enum class GemmOperand { a, b };

/// In 2:4 sparse weights, each aligned four along k has at most two non-zeros.
enum class Sparsity {
  dense,
  checked,  ///< The first four that has more is refused.
  pruned,   ///< Each four keeps its two largest magnitudes, and of equal ones the first.
};

struct PackOptions {
  GemmOperand operand = GemmOperand::b;
  /// Of f16, bf16 or f32. Along k, a block is all of it or a multiple of 32.
  std::optional<Scales> scales{};
  /// For u4, in place of 8: of i8, i4 or u4, with such blocks too.
  std::optional<Scales> zero_points{};
  /// Of the weights and the zero points that have 4 bits.
  bool high_nibble_first = false;
  Sparsity sparsity = Sparsity::dense;
};

/// A constant operand, with its scales, in the form that suits one device. Copies share it.
class HEDDLE_API PackedWeights {
 public:
  /// For `gemm`, `prepare`, `candidates` and `acc_up`. It is valid while the weights live.
  operator ConstView() const;
  /// In bytes, on the device.
  [[nodiscard]] std::size_t size() const;

 private:
  friend detail::Access;
  explicit PackedWeights(std::shared_ptr<const detail::Packed> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::Packed> state_;
};

/// Copies weights on the stream's device, for calls whose other operand has the type `activations`.
/// It waits for the stream, so the originals are then free.
HEDDLE_API PackedWeights pack_weights(const ConstView& weights, Type activations, Stream& stream,
                                      const PackOptions& options = {});

}  // namespace heddle
