#pragma once

// DLRM's dot interaction.

#include <cstdint>
#include <optional>
#include <type_traits>

#include "heddle/export.hpp"
#include "heddle/stream.hpp"
#include "heddle/view.hpp"

namespace heddle {

enum class PairOrder {
  lower,  ///< (1,0), (2,0), (2,1), (3,0) ...
  upper,  ///< (0,1), (0,2) ... (1,2) ..., as torchrec has it.
};

struct InteractionOptions {
  PairOrder order = PairOrder::lower;
  /// Adds each feature with itself, in its place in the order.
  bool diagonal = false;
  /// Rounds the width up to a multiple of this, with zeros.
  std::int64_t pad_to = 1;
};

/// Each sample's features, or their gradients. Feature 0 is the bottom MLP's output.
template <class Void>
struct BasicFeatures {
  /// A batch of features x dim.
  template <class Other>
    requires std::is_convertible_v<Other*, Void*>
  BasicFeatures(const BasicView<Other>& all) : matrices(all) {}
  /// Feature 0 as batch x dim, and the others as a batch of (features - 1) x dim.
  BasicFeatures(const BasicView<Void>& dense, const BasicView<Void>& embeddings)
      : dense(dense), matrices(embeddings) {}
  /// Writable features can be read.
  template <class Other>
    requires std::is_convertible_v<Other*, Void*>
  BasicFeatures(const BasicFeatures<Other>& other) : dense(other.dense), matrices(other.matrices) {}

  std::optional<BasicView<Void>> dense{};
  BasicView<Void> matrices;
};

using Features = BasicFeatures<void>;
using ConstFeatures = BasicFeatures<const void>;

/// What the backward writes.
struct InteractionGradients {
  /// Of the pairs, for every feature.
  Features grad;
  /// Batch x dim: a copy of the first dim columns of the upstream gradient.
  std::optional<View> dense_grad{};
  /// Adds those columns to feature 0 of `grad`, before it is rounded.
  bool add_dense_grad = false;
};

/// The columns of the output: dim, then the pairs, then the padding.
HEDDLE_API std::int64_t interaction_width(std::int64_t features, std::int64_t dim,
                                          const InteractionOptions& options = {});

/// Enqueues the forward. Each row of `out`, which is batch x width, gets a copy of its sample's
/// feature 0, and the dot product of every pair of its features.
HEDDLE_API void interact(const ConstFeatures& x, const View& out, Stream& stream,
                         const InteractionOptions& options = {});

/// Enqueues the backward, from the gradient of `out`.
HEDDLE_API void interact_backward(const ConstFeatures& x, const ConstView& upstream,
                                  const InteractionGradients& gradients, Stream& stream,
                                  const InteractionOptions& options = {});

}  // namespace heddle
