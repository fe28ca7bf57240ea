#pragma once

#include <cstddef>
#include <span>

#include "device/processor.hpp"
#include "heddle/gemm.hpp"

namespace heddle::detail {

/// The most that a plan may use. Refuses sources that contradict each other.
std::size_t scratch_limit(const Scratch& scratch);

/// Scratch memory for one call, from whichever source the caller chose. Hold it while enqueuing.
class ScratchLease {
 public:
  ScratchLease(const Scratch& scratch, std::size_t bytes, Stream& stream);
  ScratchLease(const ScratchLease&) = delete;
  ScratchLease& operator=(const ScratchLease&) = delete;
  ~ScratchLease();

  /// Aligned to kMemoryAlignment. Null for 0 bytes.
  [[nodiscard]] std::byte* memory() const { return lease_.memory; }

 private:
  Stream& stream_;
  Allocator* allocator_ = nullptr;
  void* allocation_ = nullptr;
  Lease lease_;
};

}  // namespace heddle::detail
