#pragma once

// The portable GEMM, for NVIDIA from sm_80 and for AMD. A grid of warps shares a tile. All of them
// fill a ring of stages in shared memory, and each multiplies its own part from there.
//
// Cooperative warps move in step, and each hides its reads behind its own instructions. Ping-pong
// warps form two groups, half a step apart: one multiplies while the other loads.

#include "kernels/portable/loader.cuh"
#include "kernels/portable/step.cuh"
#include "kernels/portable/writer.cuh"

namespace heddle::kernel::portable {

template <Config C>
Loader<C> start_tile(const Arguments& arguments, const Work& work) {
  Loader<C> loader{arguments, work};
#pragma unroll
  for (u32 stage = 0; stage < C.stages - 1; ++stage) loader.load();
  return loader;
}

/// Waits until the oldest stage is whole. Every warp has then read the one before it.
template <Config C>
void wait_for_stage() {
  wait_for_copies<C.stages - 2>();
  sync_block();
}

/// Reads each slice while the one before it is multiplied, and spreads the loads among the slices.
template <Config C, class Tile>
void cooperate(typename Tile::Sums& sums, const Tile& tile, Loader<C>& loader, u32 steps) {
  constexpr u32 kSlices = C.slices();
  // With two stages, a load in the last slice would be waited for at once.
  constexpr u32 kLoadParts = C.stages == 2 && kSlices > 1 ? kSlices - 1 : kSlices;
  Ring<C> stage;
  typename Tile::Slice next = tile.read(stage, 0);
#pragma unroll 1
  for (u32 step = 0; step < steps; ++step) {
#pragma unroll
    for (u32 slice = 0; slice < kSlices; ++slice) {
      const typename Tile::Slice current = next;
      if (slice < kLoadParts) loader.load(slice, kLoadParts);
      if (slice == kSlices - 1) {
        wait_for_stage<C>();
        stage.advance();
      }
      next = tile.read(stage, (slice + 1) % kSlices);
      Tile::multiply(sums, current);
    }
  }
}

/// One extra barrier at the start puts the second group a phase behind the first.
template <Config C, class Tile>
void take_turns(typename Tile::Sums& sums, const Tile& tile, Loader<C>& loader, u32 steps,
                bool behind) {
  constexpr u32 kSlices = C.slices();
  Ring<C> stage;
  if (behind) sync_phase();
#pragma unroll 1
  for (u32 step = 0; step < steps; ++step, stage.advance()) {
    typename Tile::Slice slices[kSlices];
    loader.load();
#pragma unroll
    for (u32 slice = 0; slice < kSlices; ++slice) slices[slice] = tile.read(stage, slice);
    wait_for_copies<C.stages - 2>();
    sync_phase();

    set_priority<1>();
#pragma unroll
    for (u32 slice = 0; slice < kSlices; ++slice) Tile::multiply(sums, slices[slice]);
    set_priority<0>();
    sync_phase();
  }
  if (!behind) sync_phase();
}

template <Config C, class Mma, class Epilogue>
void gemm(const Arguments& arguments) {
  static_assert(C.instruction == Mma::kShape && C.instruction.lanes == kWarpLanes && C.stages >= 2);
  using Tile = WarpTile<C, Mma>;
  constexpr TileShape kShape = C.tile();
  constexpr u32 kWarps = C.warps();
  const u32 warp = warp_index();
  const Tile tile{warp};
  const u32 block = place_by_die(block_index(), block_count(), arguments.dies);

  wait_for_previous_kernel();
  let_next_kernel_start();
  Scheduler tiles{arguments.schedule, kShape, block, block_count()};
  if (tiles.done()) return;
  Loader<C> loader = start_tile<C>(arguments, tiles.work());
  while (!tiles.done()) {
    const Work work = tiles.work();
    const u32 steps = ceil_div(work.k.size, C.a.depth);
    typename Tile::Sums sums{};
    wait_for_stage<C>();
    if constexpr (C.ping_pong) {
      take_turns<C>(sums, tile, loader, steps, warp >= kWarps / 2);
    } else {
      cooperate<C>(sums, tile, loader, steps);
    }
    wait_for_copies<0>();
    sync_block();  // The ring is free, so the next tile can load while this one is stored.
    tiles.next();
    if (!tiles.done()) loader = start_tile<C>(arguments, tiles.work());
    write<C, Mma, Epilogue>(sums, tile, work, arguments.epilogue);
  }
}

}  // namespace heddle::kernel::portable
