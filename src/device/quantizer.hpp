#pragma once

#include "core/quantization.hpp"
#include "device/processor.hpp"

namespace heddle::detail {

/// One device's kernels for `quantize`. Any thread may call it.
class Quantizer {
 public:
  virtual ~Quantizer() = default;
  /// The call has at least one scale, and needs no scratch.
  virtual void run(const Quantization& call, Queue& queue) = 0;
};

}  // namespace heddle::detail
