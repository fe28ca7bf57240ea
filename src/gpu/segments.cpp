#include "gpu/segments.hpp"

#include "gpu/queue.hpp"

namespace heddle::detail::gpu {

Segmenter::Segmenter(Gpu& gpu, const Problem& problem, const GpuChoice& choice)
    : driver_(gpu.driver()),
      launch_{.function = gpu.modules().get(segments_source()),
              .threads = abi::kSegmentThreads,
              .dependent = true},
      step_share_(abi::ceil_div(std::int64_t{1} << 32, common(choice).deal.steps)) {
  const bool of_rows = problem.grouping == abi::Grouping::rows;
  arguments_.entries = of_rows ? common(choice).order.rows : problem.groups;
  arguments_.tile_rows = of_rows ? tile_of(choice).m * tile_of(choice).cluster_m : 0;
  arguments_.band = common(choice).order.band;
}

Lease Segmenter::run(const abi::GroupEnds& ends, Queue& queue) const {
  Lease table = lease_own(queue, Purpose::segments, arguments_.entries * sizeof(abi::Segment));
  abi::SegmentArguments arguments = arguments_;
  arguments.ends = ends;
  arguments.table = reinterpret_cast<abi::Segment*>(table.memory);
  driver_.launch(launch_, &arguments, handle_of(queue));
  return table;
}

}  // namespace heddle::detail::gpu
