#pragma once

// The Hopper GEMM: persistent, and specialised by warp group.
//
//   lookout       with signals, waits for a tile's chunks
//   watcher       without them, calls off the head start once the previous kernel has ended
//   producer      loads its k steps into a ring of stages
//   porter        with tables, copies their entries for those steps
//   2 consumers   multiply the stages, combine a split k, run the epilogue and store
//   herald        with signals, announces the chunks that are complete
//
// Cooperative consumers share each tile, for the most reuse. Ping-pong consumers take whole tiles
// in turn, so that one's epilogue hides behind the other's main loop.

#include "kernels/abi/hopper.hpp"
#include "kernels/common/combiner.cuh"
#include "kernels/common/reduce.cuh"
#include "kernels/common/scheduler.cuh"
#include "kernels/hopper/head_start.cuh"
#include "kernels/hopper/loader.cuh"
#include "kernels/hopper/meeting.cuh"
#include "kernels/hopper/packed.cuh"
#include "kernels/hopper/pipeline.cuh"
#include "kernels/hopper/relay.cuh"
#include "kernels/hopper/set_up.cuh"
#include "kernels/hopper/step.cuh"
#include "kernels/hopper/writer.cuh"

namespace heddle::kernel::hopper {

template <Config C>
void produce(const Arguments& arguments, const Input& up_input, const Segments* segments,
             const Signals* signals) {
  constexpr u32 kDepth = C.a.depth();
  constexpr bool kMayHandOver = !C.signalling.any();
  const u32 sharer = first_sharer<C>();
  Ring<C> ring{kept(shared_base())};
  u32 round = 0;
  for (Scheduler tiles = block_scheduler<C>(arguments, segments, signals); !tiles.done();
       tiles.next()) {
    const Work work = tiles.work();
    const Panel<C.a> a{arguments.a, work.batch, work.rows, work.k};
    const Panel<C.b> b{arguments.b, work.batch, work.columns, work.k};
    const Panel<C.b> up{up_input, work.batch, work.columns, work.k};
    const u32 bytes = a.bytes() + C.halves * b.bytes();
    const u32 handover = arguments.schedule.next_runs_beside
                             ? work.k.begin
                             : handover_point(tiles, work.k, kDepth, arguments.handover);
    wait_for_previous_kernel();  // As late as possible: the first tile's indices are ready.
    if constexpr (C.signalling.waits) Relay<C>::cleared().hear(round++);
#pragma unroll 1
    for (u32 k = work.k.begin; k < work.k.begin + work.k.size; k += kDepth, ring.advance()) {
      if (kMayHandOver && k == handover && arguments.schedule.lets_next_start)
        let_next_kernel_start();
      ring.acquire();
      // A multicast goes first, since the peer waits for it too.
      if (C.b.sharers > 1) b.load(k, ring.b(), ring.full(), sharer);
      a.load(k, ring.a(), ring.full(), sharer);
      if (C.b.sharers == 1) b.load(k, ring.b(), ring.full(), sharer);
      if (C.halves == 2) up.load(k, ring.up(), ring.full(), sharer);
      ring.commit(bytes);
    }
  }
  ring.drain();
}

/// Keeps one stage's wgmmas in flight while it issues the next stage's.
template <Config C, class Mma, class Epilogue>
void main_loop(Sums<C, Mma>& sums, Ring<C>& ring, Baton<C>& baton, Writer<C, Epilogue>& writer,
               Announcer<C>& announcer, u32 steps, u32 first_row) {
  Ring<C> previous = ring;
  sums.pin();
  baton.take();
#pragma unroll 1
  for (u32 step = 0; step < steps; ++step, ring.advance()) {
    ring.wait();
    multiply_stage(sums, {ring.a(), ring.b(), first_row});
    wait_for_mma<1>();
    if (step > 0) previous.release();
    previous = ring;
    writer.store_deferred(step);
    announcer.pass(step);
  }
  baton.pass();
  writer.store_deferred_from(steps);
  wait_for_mma<0>();
  sums.pin();
  if (steps > 0) previous.release();
  announcer.catch_up();
}

/// The same for steps that have work to do between their wgmmas. Each is done with its stage, and
/// has released it, before the next begins.
template <Config C, class Mma>
void loop_by_hand(Sums<C, Mma>& sums, Ring<C>& ring, Baton<C>& baton, Announcer<C>& announcer,
                  u32 steps, u32 first_row, u32 warp_row) {
  static_assert(!C.defers_stores);
  if constexpr (!C.promotes) sums.pin();
  baton.take();
#pragma unroll 1
  for (u32 step = 0; step < steps; ++step, ring.advance()) {
    ring.wait();
    if constexpr (C.packing.form == Form::fragments) {
      convert_stage(sums, ring, warp_row);
    } else if constexpr (C.packing.form == Form::sparse) {
      multiply_sparse_stage(sums, ring, first_row, warp_row);
    } else {
      promote_stage(sums, ring, first_row, warp_row);
    }
    announcer.pass(step);
  }
  baton.pass();
  if constexpr (!C.promotes) sums.pin();
  announcer.catch_up();
}

/// The ring keeps a consumer behind the lookout's wait, but only from a tile's first step on.
template <Config C, class Epilogue>
void await_as_consumer(const Signals& signals, const Work& work) {
  if (Epilogue::kInputs > 0 || (C.signalling.announces && work.k.size == 0)) {
    await_chunks_for_tma<C>(signals, work);
    sync_warp();
  }
}

template <Config C, class Mma, class Epilogue>
void consume(const Arguments& arguments, const TensorMap* maps, const Segments* segments,
             const Signals* signals, const Epilogue& epilogue, u32 consumer_warp) {
  constexpr u32 kConsumerRows = C.consumer_rows();
  const u32 consumer = consumer_warp / 4;
  const u32 first_row = C.ping_pong ? 0 : consumer * kConsumerRows;
  Ring<C> ring;
  Baton<C> baton{consumer};
  const u32 warp_row = first_row + consumer_warp % 4 * kWarpRows;
  Writer<C, Epilogue> writer{arguments, maps, epilogue, consumer_warp, warp_row};
  Announcer<C> announcer{signals, consumer};
  constexpr u32 kWarps = C.warps_per_tile();
  constexpr u32 kSpare =
      C.consumer_registers() - min(C.sums_per_thread() + 40, C.consumer_registers());
  Combiner<C.sharing, Sums<C, Mma>, kWarps, kSpare> combiner{arguments.partials,
                                                             consumer_warp % kWarps};

  u32 turn = 0;
  for (Scheduler tiles = block_scheduler<C>(arguments, segments, signals); !tiles.done();
       tiles.next(), turn ^= 1) {
    if (C.ping_pong && turn != consumer) {
      ring.skip(step_count<C>(tiles.work()));
      continue;
    }
    const Work work = tiles.work();
    wait_for_previous_kernel();
    if constexpr (C.signalling.waits) await_as_consumer<C, Epilogue>(*signals, work);
    writer.expect(work);
    Sums<C, Mma> sums{};
    if constexpr (C.steps_by_hand()) {
      loop_by_hand(sums, ring, baton, announcer, step_count<C>(work), first_row, warp_row);
    } else {
      main_loop(sums, ring, baton, writer, announcer, step_count<C>(work), first_row);
    }
    if (C.sharing.in_cluster &&
        !Meeting<C>::attend(sums, work.way.index, arguments.schedule.split.ways, consumer_warp))
      break;
    if (combiner.combine(sums, work)) {
      writer.write(sums, work);
      announcer.note_written(work);
    }
    if (C.sharing.in_cluster) break;
  }
  writer.finish();
  announcer.catch_up();
}

/// The first warp group has a role for each warp.
template <Config C>
void supply(const Arguments& arguments, const Input& up, const Tables* tables,
            const Segments* segments, const Signals* signals, u32 warp) {
  constexpr bool kHasHerald = C.has_herald();
  constexpr bool kHasPorter = C.has_tables();
  if (warp == 0) {
    if (elect_one()) produce<C>(arguments, up, segments, signals);
  } else if (warp == 1 && C.signalling.waits) {
    if (elect_one()) look_out<C>(block_scheduler<C>(arguments, segments, signals), *signals);
  } else if (warp == 1 && HeadStart<C>::kPossible) {
    if (elect_one()) HeadStart<C>::watch(arguments);
  } else if (warp == 2 && kHasHerald) {
    if (elect_one()) herald<C>(block_scheduler<C>(arguments, segments, signals), *signals);
  } else if (warp == 3 && kHasPorter) {
    carry_tables<C>(block_scheduler<C>(arguments, segments, signals), *tables, signals);
  }
}

/// `up` is the second half of B, if there are two. `maps` are of the staged tensors that follow D.
template <Config C, class Mma, class Epilogue>
void gemm(const Arguments& arguments, const Input& up, const TensorMap* maps, const Tables* tables,
          const Segments* segments, const Signals* signals, const Epilogue& epilogue) {
  static_assert(C.shared_bytes() <= C.shared_limit());
  static_assert(!C.ping_pong || !C.sharing.serial, "one consumer must take all of a tile's parts");
  static_assert(C.stages >= 2, "a stage is released only once the next one is issued");
  static_assert(C.a.sharers == 1 || C.b.sharers == 1, "a multicast goes to all of a way's blocks");
  static_assert(!C.packing.any() || C.swap == C.packing.of_b);
  static_assert(!C.defers_stores || C.may_defer(), "a tile is stored, then announced");

  const u32 warp = warp_index();
  set_up<C, Epilogue>(arguments, maps, signals, warp);
  if constexpr (C.grouped()) wait_for_previous_kernel();  // Every role reads the segments.
  if (warp < 4) {
    shrink_registers<C.producer_registers()>();
    supply<C>(arguments, up, tables, segments, signals, warp);
  } else {
    grow_registers<C.consumer_registers()>();
    consume<C, Mma>(arguments, maps, segments, signals, epilogue, warp - 4);
  }
}

}  // namespace heddle::kernel::hopper
