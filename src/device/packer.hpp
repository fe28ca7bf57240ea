#pragma once

#include "core/packed.hpp"
#include "device/processor.hpp"

namespace heddle::detail {

/// Runs the jobs of abi/packers.hpp on one device. Any thread may call it.
class Packer {
 public:
  virtual ~Packer() = default;
  virtual void enqueue(const PackJob& job, Queue& queue) = 0;
  /// Waits for the job, and gives its first fault.
  virtual abi::u64 run(const PackJob& job, Queue& queue) = 0;
};

}  // namespace heddle::detail
