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
#pragma unroll 1
  for (u32 stage = 0; stage < C.stages - 1; ++stage) loader.load();
  return loader;
}

/// Waits until the oldest stage is whole. Every warp has then read the one before it.
template <Config C>
void wait_for_stage() {
  wait_for_copies<C.stages - 2>();
  sync_block();
}

/// Reads each slice while the one before it is multiplied. A stage is free once its last slice is
/// read, and from then on it is loaded again, a part after each row of instructions.
template <Config C, class Tile>
void cooperate(typename Tile::Sums& sums, const Tile& tile, Loader<C>& loader, u32 steps) {
  constexpr u32 kSlices = C.slices();
  // With two stages, a late part would be waited for at once.
  constexpr u32 kParts = (C.stages == 2 ? 1 : kSlices) * Tile::kDown;
  Ring<C> stage;
  typename Tile::Slice next = tile.read(stage, 0);
#pragma unroll
  for (u32 part = 0; part < Tile::kDown; ++part) loader.load(part, kParts);

#pragma unroll 1
  for (u32 step = 0; step < steps; ++step) {
#pragma unroll
    for (u32 slice = 1; slice <= kSlices; ++slice) {
      const typename Tile::Slice current = next;
      if (slice == kSlices) {
        wait_for_stage<C>();
        stage.advance();
      }
      next = tile.read(stage, slice % kSlices);
#pragma unroll
      for (u32 down = 0; down < Tile::kDown; ++down) {
        Tile::multiply(sums, current, down);
        const u32 part = slice % kSlices * Tile::kDown + down;
        if (part < kParts) loader.load(part, kParts);
      }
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
    for (u32 i = 0; i < kSlices * Tile::kDown; ++i) {
      Tile::multiply(sums, slices[i / Tile::kDown], i % Tile::kDown);
    }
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
    Loader<C>::finish();
    sync_block();  // The ring is free, so the next tile can load while this one is stored.
    tiles.next();
    if (!tiles.done()) loader = start_tile<C>(arguments, tiles.work());
    write<C, Mma, Epilogue>(sums, tile.corner(), work, arguments.epilogue);
  }
}

}  // namespace heddle::kernel::portable
