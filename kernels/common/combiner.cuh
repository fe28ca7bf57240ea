#pragma once

#include "kernels/common/sums.cuh"

namespace heddle::kernel {

/// Puts one warp's sums together again where k is split. Whoever does so, the parts are added in
/// the order of k, so the bits depend only on where k is cut.
template <Sharing S, class Sums, u32 Warps, u32 SpareRegisters>
class Combiner {
 public:
  /// `warp` is one of the `Warps` that share a tile.
  Combiner(const Partials& partials, u32 warp) : partials_(partials), warp_(warp) {}

  /// True if `sums` are then whole, and this warp must finish them.
  bool combine(Sums& sums, const Work& work) {
    if constexpr (S.serial) return in_turn(sums, work.way);
    if constexpr (S.in_grid) return work.run.count == 1 || in_grid(sums, work);
    return true;
  }

 private:
  using Packed = typename Sums::Packed;
  static constexpr u32 kWarpPacks = Sums::kPacks * kWarpLanes;
  static constexpr u32 kSlotPacks = Warps * kWarpPacks;

  bool in_turn(Sums& sums, Part way) {
#pragma unroll
    for (u32 i = 0; i < Sums::kCount; ++i) {
      so_far_[i] = sums[i] = way.index == 0 ? sums[i] : Sums::plus(so_far_[i], sums[i]);
    }
    return way.last();
  }

  /// Each warp leaves its part and goes on. The last to come adds them up, so none waits.
  bool in_grid(Sums& sums, const Work& work) const {
    const u32 place = work.first_slot * Warps + warp_;
    Packed* parts = static_cast<Packed*>(partials_.sums) + (place * kWarpPacks + lane_index());
    sums.store(parts + work.run.index * kSlotPacks);
    if (!arrives_last(partials_.counters + place, work.run.count)) return false;
    sums.template add_in_order<SpareRegisters>(parts, kSlotPacks, work.run);
    discard(parts - lane_index(), work.run.count);
    return true;
  }

  /// Drops the parts from the cache, which would otherwise write them to memory after their use.
  static void discard(Packed* parts, u32 count) {
    constexpr u32 kLinePacks = kCacheLineBytes / sizeof(Packed);
    sync_warp();  // Every lane has read them.
#pragma unroll 1
    for (u32 part = 0; part < count; ++part, parts += kSlotPacks) {
#pragma unroll 1
      for (u32 i = lane_index() * kLinePacks; i < kWarpPacks; i += kWarpLanes * kLinePacks)
        discard_line(parts + i);
    }
  }

  const Partials& partials_;
  u32 warp_;
  Sums so_far_{};
};

}  // namespace heddle::kernel
