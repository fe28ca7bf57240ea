#pragma once

// Copies an operand that TMA cannot address, or wgmma cannot take, into one that they can.

#include "kernels/abi/repack.hpp"
#include "kernels/common/scheduler.cuh"
#include "kernels/common/straddle.cuh"

namespace heddle::kernel {

template <RepackConfig C>
void repack(const RepackArguments& arguments) {
  using Element = Bits<C.element_bytes>;
  constexpr TileShape kTile = C.tile();
  constexpr int kElements = sizeof(Straddle::Vector) / sizeof(Element);
  constexpr u32 kDown = kRepackThreads / C.across;
  const Tensor& from = arguments.from;
  const u32 down = thread_index() / C.rows / C.across * C.rows + thread_index() % C.rows;
  const u32 across = thread_index() / C.rows % C.across * kElements;

  wait_for_previous_kernel();
  if (arguments.schedule.lets_next_start) let_next_kernel_start();
  for (Scheduler tiles{arguments.schedule, kTile, block_index(), block_count()}; !tiles.done();
       tiles.next()) {
    const Work work = tiles.work();
    if (across >= work.columns.size) continue;
    const u32 row = work.rows.begin + down;
    const u32 column = work.columns.begin + across;
    const auto left = static_cast<int>(arguments.schedule.n - column);
    // Past the last row, loading that one again is quicker than a branch.
    const auto source = [&](u32 i) {
      return from.at<Element>(work.batch, min(row + i * kDown, arguments.schedule.m - 1), column);
    };

    Straddle vectors[kRepackLines];
    if (C.rows == 1 && from.column_stride == 1) {
#pragma unroll
      for (u32 i = 0; i < kRepackLines; ++i) vectors[i].load(source(i), left, arguments.end);
    } else {
#pragma unroll
      for (u32 i = 0; i < kRepackLines; ++i) vectors[i].gather(source(i), from.column_stride, left);
    }
#pragma unroll
    for (u32 i = 0; i < kRepackLines; ++i) {
      auto* to = arguments.to.at<Element>(work.batch, row + i * kDown, column);
      if (row + i * kDown < arguments.schedule.m)
        *reinterpret_cast<Straddle::Vector*>(to) = vectors[i].bytes<false>();
    }
  }
}

}  // namespace heddle::kernel
