#pragma once

#include "gpu/gpu.hpp"
#include "plan/gpu.hpp"

namespace heddle::detail::gpu {

/// The launch before a grouped GEMM's, which lists the segments for its scheduler.
class Segmenter {
 public:
  Segmenter(Gpu& gpu, const Problem& problem, const GpuChoice& choice);

  /// `segments` is good for as long as the lease lasts.
  [[nodiscard]] Lease run(abi::Segments& segments, const abi::GroupEnds& ends, Queue& queue) const;

 private:
  Driver& driver_;
  Launch launch_;
  abi::SegmentArguments arguments_{};
  abi::u64 step_share_;
};

}  // namespace heddle::detail::gpu
