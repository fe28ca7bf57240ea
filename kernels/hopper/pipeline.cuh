#pragma once

// How the roles of a block take turns: a ring of stages from the producer to the consumers, and a
// baton between ping-pong consumers.

#include "kernels/abi/hopper.hpp"
#include "kernels/abi/signals.hpp"
#include "kernels/arch/nvidia/barrier.cuh"
#include "kernels/arch/nvidia/hopper.cuh"
#include "kernels/common/scheduler.cuh"

namespace heddle::kernel::hopper {

using namespace abi::hopper;

/// Where each user's barriers start among the block's.
template <Config C>
struct FirstBarrier {
  static constexpr u32 kOfHeadStart = 0;
  static constexpr u32 kOfBaton = kOfHeadStart + 1;
  static constexpr u32 kOfRing = kOfBaton + kConsumers;
  static constexpr u32 kOfMeeting = kOfRing + 2 * C.stages;
  static constexpr u32 kOfIntake = kOfMeeting + 1 + Config::kConsumerWarps;
  static constexpr u32 kOfRelays = Config::kBarrierBytes / Barrier::kBytes - 2 * (kConsumers + 1);
  static_assert(kOfIntake + Config::kConsumerWarps * C.load_slots() <= kOfRelays);
};

template <Config C>
Barrier barrier(u32 index, u32 base = shared_base()) {
  constexpr u32 kOffset = C.barrier_offset();
  return {base + kOffset + index * Barrier::kBytes};
}

/// Each role walks the same tiles with a scheduler of its own.
template <Config C>
Scheduler block_scheduler(const Arguments& arguments, const Segments* segments,
                          const Signals* signals, u32 block = block_index()) {
  constexpr TileShape kTile = C.tile();
  constexpr bool kRotates = C.signalling.any();
  return {arguments.schedule,
          kTile,
          block,
          block_count(),
          kRotates ? &signals->rotation : nullptr,
          segments};
}

template <Config C>
u32 step_count(const Work& work) {
  constexpr u32 kDepth = C.a.depth();
  return ceil_div(work.k.size, kDepth);
}

/// The first of the cluster's blocks that load the same steps of k as this one.
template <Config C>
u32 first_sharer() {
  constexpr u32 kSharers = C.tile().cluster_size();
  return C.sharing.in_cluster ? rank_in_cluster() / kSharers * kSharers : 0;
}

/// A position in the ring of stages. Each role keeps its own, and carries it from tile to tile.
template <Config C>
class Ring {
 public:
  static void init() {
    for (Ring ring; ring.phase_ == 0; ring.advance()) {
      ring.full().init(kWriters);
      ring.empty().init(kReaderWarps * kClusterSize);
    }
  }

  /// `base` is the address of shared memory.
  explicit Ring(u32 base = shared_base()) : base_(base) {}

  [[nodiscard]] u32 a() const { return base_ + stage_ * kStageBytes; }
  [[nodiscard]] u32 b() const { return a() + kABytes; }
  [[nodiscard]] u32 up() const { return b() + kBBytes; }
  /// From the start of shared memory.
  [[nodiscard]] u32 excerpts() const { return kExcerptsOffset + stage_ * kExcerptBytes; }
  [[nodiscard]] Barrier full() const {
    return barrier<C>(FirstBarrier<C>::kOfRing + 2 * stage_, base_);
  }

  void advance() {
    if (++stage_ < kStages) return;
    stage_ = 0;
    phase_ ^= 1;
  }

  void skip(u32 stages) {
    phase_ ^= (stage_ + stages) / kStages % 2;
    stage_ = (stage_ + stages) % kStages;
  }

  /// Producer: waits until no block of the cluster still reads this stage.
  void acquire() const { empty().wait(phase_ ^ 1); }

  /// Producer: the stage is full once its copies land, those multicast by peers too.
  void commit(u32 bytes) const { full().arrive_expecting(bytes); }

  /// Producer: a block must outlive its peers' last arrivals at its barriers.
  void drain() {
    if constexpr (kClusterSize > 1) {
      for (u32 i = 0; i < kStages; ++i, advance()) acquire();
    }
  }

  /// Consumer: waits until the stage is full.
  void wait() const { full().wait(phase_); }

  /// Consumer: tells every producer that writes this stage that this warp is done with it.
  void release() const {
    if constexpr (kClusterSize > 1) {
      if (lane_index() < kClusterSize) empty().arrive_in(first_sharer<C>() + lane_index());
    } else if (lane_index() == 0) {
      empty().arrive();
    }
  }

 private:
  static constexpr u32 kStages = C.stages;
  static constexpr u32 kStageBytes = C.stage_bytes();
  static constexpr u32 kABytes = C.a.bytes();
  static constexpr u32 kBBytes = C.b.bytes();
  static constexpr u32 kExcerptsOffset = C.excerpts_offset();
  static constexpr u32 kExcerptBytes = C.excerpt_bytes();
  static constexpr u32 kWriters = 1 + (C.has_tables() ? kWarpLanes : 0);  // The porter's lanes too.
  static constexpr u32 kClusterSize = C.tile().cluster_size();
  static constexpr u32 kReaderWarps = C.warps_per_tile();

  [[nodiscard]] Barrier empty() const { return {full().address + Barrier::kBytes}; }

  u32 base_;
  u32 stage_ = 0;
  u32 phase_ = 0;
};

/// Makes ping-pong consumers run their main loops in turn. That keeps the tensor cores on one tile
/// while the other is stored, and keeps a consumer from waiting on a stage a whole lap early.
template <Config C>
class Baton {
 public:
  static void init() {
    for (u32 consumer = 0; consumer < kConsumers; ++consumer) turn_of(consumer).init(4);
  }

  explicit Baton(u32 consumer) : consumer_(consumer), parity_(consumer == 0 ? 1 : 0) {}

  void take() {
    if constexpr (C.ping_pong) turn_of(consumer_).wait(parity_);
    parity_ ^= 1;
  }

  void pass() const {
    if constexpr (C.ping_pong) {
      if (lane_index() == 0) turn_of(consumer_ ^ 1).arrive();
    }
  }

 private:
  static Barrier turn_of(u32 consumer) { return barrier<C>(FirstBarrier<C>::kOfBaton + consumer); }

  u32 consumer_;
  u32 parity_;
};

}  // namespace heddle::kernel::hopper
