#pragma once

// Polling a flag or counting a tile in takes a microsecond or more, which neither the producer nor
// a consumer has to spare. So two otherwise idle warps do it: the lookout and the herald.

#include "kernels/common/signals.cuh"
#include "kernels/hopper/pipeline.cuh"

namespace heddle::kernel::hopper {

/// Passes word of one tile after another between two roles. A teller is at most one round ahead.
template <Config C>
class Relay {
 public:
  /// From the lookout to the producer: the tile's chunks are ready.
  static Relay cleared() { return Relay{kConsumers}; }
  /// From each of a tile's warps to the herald: its stores are done.
  static Relay stored(u32 consumer) { return Relay{C.ping_pong ? consumer : 0}; }

  static void init() {
    constexpr u32 kWarps = C.warps_per_tile();
    for (u32 index = 0; index <= kConsumers; ++index) {
      Relay{index}.told().init(index == kConsumers ? 1 : kWarps);
      Relay{index}.heard().init(1);
    }
  }

  void tell(u32 round) const {
    heard().wait(round % 2 ^ 1);
    told().arrive();
  }
  void hear(u32 round) const {
    told().wait(round % 2);
    heard().arrive();
  }

 private:
  explicit Relay(u32 index) : first_(FirstBarrier<C>::kOfRelays + 2 * index) {}
  [[nodiscard]] Barrier told() const { return barrier<C>(first_); }
  [[nodiscard]] Barrier heard() const { return barrier<C>(first_ + 1); }

  u32 first_;
};

template <Config C>
void await_chunks_for_tma(const Signals& signals, const Work& work) {
  await_chunks<C.signalling>(signals, work);
  fence_global_for_async();  // The flags, before TMA reads what they guard.
}

/// The lookout runs a tile ahead of the producer.
template <Config C>
void look_out(Scheduler tiles, const Signals& signals) {
  wait_for_previous_kernel();
  for (u32 round = 0; !tiles.done(); tiles.next(), ++round) {
    await_chunks_for_tma<C>(signals, tiles.work());
    Relay<C>::cleared().tell(round);
  }
}

template <Config C>
void herald(Scheduler tiles, const Signals& signals) {
  constexpr u32 kWarps = C.warps_per_tile();
  for (u32 tile = 0; !tiles.done(); tiles.next(), ++tile) {
    Relay<C>::stored(tile % kConsumers).hear(C.ping_pong ? tile / kConsumers : tile);
    count_stored<C.signalling>(signals, tiles.work(), kWarps);
  }
}

/// A consumer warp's part in announcing.
template <Config C>
class Announcer {
 public:
  Announcer(const Signals* signals, u32 consumer) : signals_(signals), consumer_(consumer) {}

  void note_written(const Work& work) {
    if constexpr (C.has_herald()) {
      owed_ = true;
      if constexpr (!C.announces_late()) catch_up();
    } else if constexpr (C.signalling.announces) {
      wait_for_stores();
      announce_chunks<C.signalling>(*signals_, work);
    }
  }

  /// In a main loop. By this step, the last tile's stores have been issued and are likely done.
  void pass(u32 step) {
    constexpr u32 kStep = (C.defers_stores ? C.chunks() : 0) + 3;
    if (C.announces_late() && step == kStep) catch_up();
  }

  /// All of the last tile's stores must have been issued.
  void catch_up() {
    if (!owed_) return;
    owed_ = false;
    wait_for_stores();
    sync_warp();  // Every lane's stores, before one lane's word of them.
    in_one_lane([&] { Relay<C>::stored(consumer_).tell(round_); });
    ++round_;
  }

 private:
  const Signals* signals_;
  u32 consumer_;
  u32 round_ = 0;
  bool owed_ = false;
};

}  // namespace heddle::kernel::hopper
