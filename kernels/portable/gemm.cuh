#pragma once

// The portable GEMM, for NVIDIA from sm_80 and for AMD. A grid of warps shares a tile. All of them
// fill a ring of stages in shared memory, and each multiplies its own part from there.
//
// Cooperative warps move in step, and each hides its reads behind its own instructions. Ping-pong
// warps form two groups, half a step apart: one multiplies while the other loads.

#include "kernels/common/combiner.cuh"
#include "kernels/common/reduce.cuh"
#include "kernels/common/signals.cuh"
#include "kernels/portable/loader.cuh"
#include "kernels/portable/scaler.cuh"
#include "kernels/portable/step.cuh"
#include "kernels/portable/writer.cuh"

namespace heddle::kernel::portable {

/// Waits until the oldest stage is whole. Every warp has then read the one before it.
template <Config C>
void wait_for_stage() {
  wait_for_copies<C.stages - 2>();
  sync_block();
}

/// Reads each slice while the one before it is multiplied. A stage is free once its last slice is
/// read, and over the next half step it is loaded again, a part after each row of instructions.
template <Config C, class Tile>
struct Cooperative {
  static constexpr u32 kSlices = C.slices();
  static constexpr u32 kParts = ceil_div(kSlices, 2) * Tile::kDown;

  static void begin(auto& loader, u32 /*warp*/) {
#pragma unroll
    for (u32 part = 0; part < Tile::kDown; ++part) loader.load(part, kParts);
  }

  static void multiply(typename Tile::Sums& sums, const Tile& tile, auto& loader, Ring<C>& stage,
                       u32 steps) {
    typename Tile::Slice next = tile.read(stage, 0);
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

  static void end(u32 /*warp*/) {}
};

/// One extra barrier at the start puts the second half of the warps a phase behind the first.
template <Config C, class Tile>
struct PingPong {
  static constexpr u32 kSlices = C.slices();
  static constexpr u32 kGroupWarps = C.warps() / 2;

  static void begin(auto& /*loader*/, u32 warp) {
    if (warp >= kGroupWarps) sync_phase();
  }

  static void multiply(typename Tile::Sums& sums, const Tile& tile, auto& loader, Ring<C>& stage,
                       u32 steps) {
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
  }

  static void end(u32 warp) {
    if (warp < kGroupWarps) sync_phase();
  }
};

/// A scheduler that has one piece of work.
struct OneTile {
  Work only;
  bool taken = false;

  [[nodiscard]] bool done() const { return taken; }
  [[nodiscard]] Work work() const { return only; }
  void next() { taken = true; }
};

/// Gives the products of each span of a tile's k to `add`, with a k in that span.
template <Config C, class Loop, class Tile>
void multiply_spans(const Work& work, const Tile& tile, auto& loader, Ring<C>& stage, auto add) {
  constexpr u32 kSpanSteps = C.scaling.span / C.a.depth;
  const u32 first = work.k.begin / C.a.depth;
  const u32 end = first + step_count<C>(work);
#pragma unroll 1
  for (u32 step = first; step < end;) {
    const u32 span = step / kSpanSteps;
    const u32 steps = min((span + 1) * kSpanSteps, end) - step;
    typename Tile::Sums products{};
    Loop::multiply(products, tile, loader, stage, steps);
    if (work.k.size > 0) add(products, step * C.a.depth);
    step += steps;
  }
}

/// Fills the ring, multiplies each of the tiles and gives its sums to `finish`, and drains the
/// ring.
template <Config C, class In, class Loop, class Mma, class Tiles>
void multiply_tiles(const Arguments& arguments, const Tables* tables, Tiles tiles,
                    const WarpTile<C, Mma>& tile, u32 warp, auto finish) {
  using Sums = typename WarpTile<C, Mma>::Sums;
  Loader<C, In, Tiles> loader{arguments, tables, tiles};
#pragma unroll 1
  for (u32 i = 0; i < C.stages - 1; ++i) loader.load();
  wait_for_stage<C>();

  Loop::begin(loader, warp);
  for (Ring<C> stage; !tiles.done(); tiles.next()) {
    const Work work = tiles.work();
    Sums sums{};
    if constexpr (C.scaling.by_span()) {
      multiply_spans<C, Loop>(work, tile, loader, stage, [&](const Sums& products, u32 k) {
        add_scaled<C, Mma>(sums, products, *tables, work, tile.corner(), k);
      });
    } else {
      Loop::multiply(sums, tile, loader, stage, step_count<C>(work));
    }
    finish(sums, work);
  }
  Loop::end(warp);
  Loader<C, In, Tiles>::drain();
}

template <Config C, class In, class Mma, template <Config, class> class Scheme, class Epilogue>
void gemm(const Arguments& arguments, const Tables* tables, const Segments* segments,
          const Signals* signals, const Epilogue& epilogue) {
  static_assert(C.instruction == Mma::kShape && C.instruction.lanes == kWarpLanes && C.stages >= 2);
  using Tile = WarpTile<C, Mma>;
  using Loop = Scheme<C, Tile>;
  constexpr TileShape kShape = C.tile();
  constexpr bool kRotates = C.signalling.any();
  const u32 warp = warp_index();
  const Tile tile{warp};
  Combiner<C.sharing, typename Tile::Sums, C.warps(), 32> combiner{arguments.partials, warp};
  Scheduler tiles{arguments.schedule,
                  kShape,
                  place_by_die(block_index(), block_count(), arguments.dies),
                  block_count(),
                  kRotates ? &signals->rotation : nullptr,
                  segments};
  const auto finish = [&](typename Tile::Sums& sums, const Work& work) {
    if (!combiner.combine(sums, work)) return;
    write<C, Mma>(sums, tile.corner(), work, arguments.d, epilogue);
    if constexpr (C.signalling.announces) announce_chunks<C.signalling>(*signals, work);
  };

  wait_for_previous_kernel();
  if (arguments.schedule.lets_next_start) let_next_kernel_start();
  if constexpr (!C.signalling.waits) {
    multiply_tiles<C, In, Loop>(arguments, tables, tiles, tile, warp, finish);
  } else {
    // The warps that load also multiply, so loading ahead would hold a tile up for the next's
    // chunk.
    for (; !tiles.done(); tiles.next()) {
      sync_block();  // Every warp has left the ring, before it is filled again.
      await_chunks<C.signalling>(*signals, tiles.work());
      sync_warp();
      multiply_tiles<C, In, Loop>(arguments, tables, OneTile{tiles.work()}, tile, warp, finish);
    }
  }
}

}  // namespace heddle::kernel::portable
