#pragma once

#include "ops/operand.hpp"
#include "ops/scales.hpp"

namespace heddle::detail {

/// A, B or a gate's second matrix, with its scales, whether it is packed or not.
class Factor {
 public:
  struct Names {
    std::string_view matrix;
    std::string_view scales;
  };
  /// What a gate's two matrices must share, besides their layout.
  struct Kind {
    std::optional<ScaleBlock> block;  // Of the scales.
    bool packed = false;
    abi::PackedOperand packing{};
    std::int64_t span = abi::kSpan;
    bool operator==(const Kind&) const = default;
  };

  /// It keeps a pointer to `scales`.
  Factor(const ConstView& view, const std::optional<Scales>& scales, Names names, GemmOperand of);

  /// Of a B that is both of a gate's matrices. Its scales are still those of the whole.
  [[nodiscard]] Factor half(int half) const;

  /// Only as far as the epilogue cares.
  [[nodiscard]] abi::Scaling rough_scaling() const;
  /// `d` has a matrix for each product.
  [[nodiscard]] std::optional<OperandScales> scales(const View& d) const;
  [[nodiscard]] Kind kind() const;

  [[nodiscard]] abi::PackedOperand packing() const;
  [[nodiscard]] abi::Table packed_table() const;
  /// Refuses packed weights that were made for another call.
  void check_packed_for(const Factor& other, const View& d) const;

  [[nodiscard]] Operand operand() const;

  Names names;
  ConstView view;
  const Packed* packed;  // Or null.
  Matrix matrix;
  const void* data;

 private:
  [[nodiscard]] Matrix describe_packed() const;

  const std::optional<Scales>* scales_;
  GemmOperand of_;
  std::int64_t first_line_ = 0;
};

std::string text(const Factor::Kind& kind);

}  // namespace heddle::detail
