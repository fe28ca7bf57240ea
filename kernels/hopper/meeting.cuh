#pragma once

#include "kernels/common/sums.cuh"
#include "kernels/hopper/pipeline.cuh"

namespace heddle::kernel::hopper {

/// Where the blocks of a cluster add up their parts of one tile. Each warp's sums have an owner
/// among the blocks, and are sent into its ring of stages. So a block takes only one tile. Small
/// parts go to the idle consumer's slots instead, which saves asking whether the rings are free.
template <Config C>
class Meeting {
 public:
  static void init(u32 ways) {
    rings_free().init(kWarps * ways);
    for (u32 warp = 0; warp < kWarps; ++warp) landed(warp).init(1);
  }

  /// True for the owner, whose `sums` are then the cluster's.
  template <class Sums>
  static bool attend(Sums& sums, u32 own_way, const Divisor& ways, u32 warp) {
    using Packed = typename Sums::Packed;
    constexpr u32 kPackBytes = sizeof(Packed) * kWarpLanes;
    constexpr u32 kPartBytes = Sums::kPacks * kPackBytes;
    constexpr bool kInSlots =
        C.ping_pong && !C.defers_stores && kMaxClusterBlocks * kPartBytes <= kIdleBytes;
    const Part way{own_way, ways.value()};
    const u32 owner = ways.remainder(warp);
    const u32 parts =
        (kInSlots ? kIdleSlots : 0) + (warp - owner) * kPartBytes + lane_index() * sizeof(Packed);
    const u32 own = parts + way.index * kPartBytes;

    if constexpr (!kInSlots) {
      if (lane_index() < way.count) rings_free().arrive_in(rank_of(lane_index()));
      rings_free().wait(0);
    }
    if (way.index != owner) {
      const u32 to = in_block(rank_of(owner), shared_base() + own);
      const Barrier theirs{in_block(rank_of(owner), landed(warp).address)};
#pragma unroll
      for (u32 i = 0; i < Sums::kPacks; ++i) {
        send(to + i * kPackBytes, bit_cast<Pack<u32, 4>>(sums.pack(i)), theirs);
      }
      return false;
    }

    in_one_lane([&] { landed(warp).arrive_expecting((way.count - 1) * kPartBytes); });
    if (Sums::reads_back(way)) sums.store(&Shared{own, 0}.as<Packed>());
    landed(warp).wait(0);
    sums.template add_in_order<0>(&Shared{parts, 0}.as<Packed>(), kPartBytes / sizeof(Packed), way);
    return true;
  }

 private:
  static constexpr u32 kWarps = C.warps_per_tile();
  static constexpr u32 kSharers = C.tile().cluster_size();
  static constexpr u32 kFirstBarrier = FirstBarrier<C>::kOfMeeting;
  // The second half of D's slots. Each warp's are together.
  static constexpr u32 kIdleBytes = (C.rings_end(1) - C.staging_offset()) / kConsumers;
  static constexpr u32 kIdleSlots = C.staging_offset() + kIdleBytes;

  static Barrier rings_free() { return barrier<C>(kFirstBarrier); }
  static Barrier landed(u32 warp) { return barrier<C>(kFirstBarrier + 1 + warp); }
  /// The block that has this block's tile, and that way of its k.
  static u32 rank_of(u32 way) { return way * kSharers + block_index() % kSharers; }
};

}  // namespace heddle::kernel::hopper
