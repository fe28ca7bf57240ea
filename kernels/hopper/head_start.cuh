#pragma once

// Between two launches that stream weights, memory would idle for two microseconds. So a launch
// starts the next one shortly before its end, and that asks L2 for some of its first steps. This
// reads nothing early: whatever the first launch still writes reaches the loads that follow.

#include "kernels/hopper/pipeline.cuh"

namespace heddle::kernel::hopper {

/// The k at whose load the next launch may start. Past all of k, if this is not the block's last
/// tile.
inline u32 handover_point(Scheduler tiles, Range k, u32 depth, u32 steps_left) {
  const u32 steps = ceil_div(k.size, depth);
  tiles.next();
  return tiles.done() ? k.begin + (steps - min(steps, steps_left)) * depth : ~0U;
}

template <Config C>
class HeadStart {
 public:
  static constexpr bool kPossible = !C.signalling.waits && !C.grouped();

  static void init() { too_late().init(1); }

  /// For a spare lane. Once the previous kernel has ended, prefetching only holds up the loads.
  static void watch(const Arguments& arguments) {
    if (block_index() >= arguments.first_wave) return;
    wait_for_previous_kernel();
    too_late().arrive();
  }

  /// For all consumer threads. Blocks start in the order of their indices, so the first half of a
  /// wave can serve all of it, with a warp group for each block.
  static void take(const Arguments& arguments, const Signals* signals, u32 consumer_warp) {
    const u32 shift = arguments.first_half_serves_all ? 1 : 0;
    const u32 warps = Config::kConsumerWarps >> shift;
    const u32 block = (block_index() << shift) + (consumer_warp >= warps ? 1 : 0);
    if (block >= arguments.first_wave) return;
    const Scheduler tiles = block_scheduler<C>(arguments, nullptr, signals, block);
    if (tiles.done()) return;
    const Work work = tiles.work();
    if (too_late().is_over(0)) return;

    // Of the clusters that need the same lines, the first asks for them.
    const Helper helper{block, (consumer_warp & (warps - 1)) * kWarpLanes + lane_index(),
                        warps * kWarpLanes};
    if (work.columns.begin < kTile.n * kTile.cluster_n)
      prefetch<C.a>(arguments.a, work.batch, work.rows, work.k, helper);
    if (work.rows.begin < kTile.m * kTile.cluster_m)
      prefetch<C.b>(arguments.b, work.batch, work.columns, work.k, helper);
  }

 private:
  static constexpr TileShape kTile = C.tile();

  /// One of the threads that serve a block.
  struct Helper {
    u32 block;
    u32 index;
    u32 count;
  };

  static Barrier too_late() { return barrier<C>(FirstBarrier<C>::kOfHeadStart); }

  /// Two steps in every eight, so that the ring's own loads go on asking memory for the others.
  template <Operand O>
  static void prefetch(const Input& input, u32 batch, Range extent, Range k, Helper helper) {
    constexpr u32 kDepth = O.depth();
    constexpr u32 kLines = (O.k_major ? O.extent : O.bytes() / kCacheLineBytes) / O.sharers;
    constexpr u32 kLength = kCacheLineBytes / O.element_bytes;
    const Tensor tensor = O.k_major ? input.lines : input.lines.transposed();
#pragma unroll 1
    for (u32 at = helper.index; at < input.head_start * kLines; at += helper.count) {
      const u32 step = at / 2 / kLines * 8 + at % 2;
      const u32 line = helper.block % O.sharers * kLines + at / 2 % kLines;
      const u32 i = O.k_major ? line : line / kDepth * kLength;
      const u32 along = step * kDepth + (O.k_major ? 0 : line % kDepth);
      if (i >= extent.size || along >= k.size) continue;
      prefetch_line(tensor.at<Bits<O.element_bytes>>(batch, extent.begin + i,
                                                     (k.begin + along) / O.k_per_element));
    }
  }
};

}  // namespace heddle::kernel::hopper
