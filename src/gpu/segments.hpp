#pragma once

#include "gpu/gpu.hpp"
#include "plan/gpu.hpp"

namespace heddle::detail::gpu {

/// The launch before a grouped GEMM's, which lists the segments for its scheduler.
class Segmenter {
 public:
  Segmenter(Gpu& gpu, const Problem& problem, const GpuChoice& choice);

  /// Gives the memory that will hold the list.
  [[nodiscard]] Lease run(const abi::GroupEnds& ends, Queue& queue) const;
  [[nodiscard]] abi::Segments segments_in(const Lease& table) const {
    return {reinterpret_cast<const abi::Segment*>(table.memory), step_share_};
  }

 private:
  Driver& driver_;
  Launch launch_;
  abi::SegmentArguments arguments_{};
  abi::u64 step_share_;
};

}  // namespace heddle::detail::gpu
