#pragma once

// Between two launches that stream weights, memory would idle for two microseconds. So a launch
// starts the next one shortly before its end, and that asks L2 for some of its first steps. This
// reads nothing early: whatever the first launch still writes reaches the loads that follow.

#include "kernels/abi/hopper.hpp"
#include "kernels/arch/nvidia/hopper.cuh"
#include "kernels/common/scheduler.cuh"

namespace heddle::kernel::hopper {

using namespace abi::hopper;

/// The k at whose load the next launch may start. Past all of k, if this is not the block's last
/// tile.
inline u32 handover_point(Scheduler tiles, Range k, u32 depth, u32 steps_left) {
  const u32 steps = ceil_div(k.size, depth);
  tiles.next();
  return tiles.done() ? k.begin + (steps - min(steps, steps_left)) * depth : ~0U;
}

/// All consumer threads call this. It takes two steps in every eight, so that the ring's own loads
/// go on asking memory for the others.
template <Operand O>
void prefetch_steps(const Input& input, u32 batch, Range extent, Range k, u32 thread) {
  constexpr u32 kDepth = O.depth();
  constexpr u32 kLines = O.k_major ? O.extent : O.bytes() / kCacheLineBytes;
  constexpr u32 kLength = kCacheLineBytes / O.element_bytes;
  constexpr u32 kSteps = 8;  // At a time.
  constexpr u32 kAtOnce = kConsumers * kWarpGroupThreads / kSteps;
#pragma unroll 1
  for (u32 step = thread % kSteps; step < input.head_start; step += kSteps) {
    const u32 first = (step / 2 * 8 + step % 2) * kDepth;
#pragma unroll
    for (u32 done = 0; done < kLines; done += kAtOnce * O.sharers) {
      const u32 line = done + block_index() % O.sharers * kAtOnce + thread / kSteps;
      const u32 i = O.k_major ? line : line / kDepth * kLength;
      const u32 along = first + (O.k_major ? 0 : line % kDepth);
      if (i >= extent.size || along >= k.size) continue;
      const Tensor tensor = O.k_major ? input.lines : input.lines.transposed();
      prefetch_line(tensor.at<Bits<O.element_bytes>>(batch, extent.begin + i,
                                                     (k.begin + along) / O.k_per_element));
    }
  }
}

}  // namespace heddle::kernel::hopper
