#pragma once

#include <cstdint>
#include <optional>

#include "core/matrix.hpp"
#include "kernels/abi/interaction.hpp"

namespace heddle::detail {

inline constexpr std::int64_t kMaxFeatures = 4096;

/// A checked call of the dot interaction, in either direction.
struct Interaction {
  struct Array {
    Matrix matrix{};
    const void* data = nullptr;

    [[nodiscard]] abi::Tensor tensor() const { return matrix.tensor(data); }
  };
  /// Each is a batch of samples: feature 0, and the others.
  struct Features {
    Array first;
    Array rest;
    std::optional<std::int64_t> rest_offset{};  // In bytes, where both are parts of one array.
  };

  abi::interaction::Packing packing;
  std::int64_t batch;
  Type type;  // As multiplied.
  bool backward;
  Features x;
  Array packed;  // Batch x width: the output, or the upstream gradient.
  Features grad{};
  Array dense_grad{};  // Batch x dim. Null if it is not wanted.
  bool adds_dense_grad = false;

  /// Whether it writes nothing.
  [[nodiscard]] bool empty() const {
    return batch == 0 || (backward ? packing.dim : packing.width) == 0;
  }
};

}  // namespace heddle::detail
