#pragma once

// A tile's first and last stages: waiting for its chunks, and announcing them. A wait that passes
// the deadline notes its chunk in the ledger, and the tile goes on with whatever is there. So no
// role leaves its sequence, and settle.cuh puts things right afterwards.

#include "kernels/abi/signals.hpp"
#include "kernels/arch/arch.cuh"
#include "kernels/common/scheduler.cuh"

namespace heddle::kernel {

/// False once the deadline has passed. One of 0 is first set. Threads that race to set it differ by
/// microseconds.
inline bool await_flag(const Flags& flags, u32 chunk, u64 patience, volatile u64& deadline) {
  const u32 wanted = flags.wanted();
  while (!flags.accepts(poll(flags.words + chunk), wanted)) {
    const u64 now = clock_ticks();
    if (deadline == 0) deadline = now + patience;
    if (now > deadline) return false;
    nap();
  }
  see_what_was_published();
  return true;
}

template <Signalling S>
void for_each_chunk(const Signals& signals, const Work& work, auto visit) {
  const Range lines = S.of_columns ? work.columns : work.rows;
  signals.chunks.for_each(lines.begin, lines.size, visit);
}

/// For every thread that reads some of the tile's chunks.
template <Signalling S>
void await_chunks(const Signals& signals, const Work& work) {
  for_each_chunk<S>(signals, work, [&](u32 chunk, u32 /*lines*/) {
    if (await_flag(signals.wait, chunk, signals.patience, signals.ledger->deadline)) return;
    signals.entries[chunk].missed = 1;
    signals.ledger->missed = 1;
    fence_device();  // Those notes, before the loads from which any block makes a tile.
  });
}

/// For one thread, which has seen the stores of so many of the tile's warps. The last to finish a
/// chunk sets its flag.
template <Signalling S>
void count_stored(const Signals& signals, const Work& work, u32 warps) {
  if (work.rows.size == 0 || work.columns.size == 0) return;
  for_each_chunk<S>(signals, work, [&](u32 chunk, u32 lines) {
    u64& stored = signals.entries[chunk].stored;
    if (count_in(&stored, lines * warps) != signals.chunks.size(chunk) * signals.stores_per_line)
      return;
    if (S.waits && poll(&signals.ledger->missed) != 0) return;  // It may need its NaNs first.
    stored = 0;
    publish(signals.announce.words + chunk, signals.announce.wanted());
  });
}

/// For each warp, once its stores of the tile are done.
template <Signalling S>
void announce_chunks(const Signals& signals, const Work& work) {
  gather_stores();
  if (lane_index() == 0) count_stored<S>(signals, work, 1);
  sync_warp();
}

}  // namespace heddle::kernel
