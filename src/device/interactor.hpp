#pragma once

#include "core/interaction.hpp"
#include "device/processor.hpp"

namespace heddle::detail {

/// One device's kernels for the dot interaction. Any thread may call it.
class Interactor {
 public:
  virtual ~Interactor() = default;
  /// The call is not empty, and needs no scratch.
  virtual void run(const Interaction& call, Queue& queue) = 0;
};

}  // namespace heddle::detail
