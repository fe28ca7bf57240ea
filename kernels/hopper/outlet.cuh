#pragma once

#include "kernels/hopper/chunk.cuh"

namespace heddle::kernel::hopper {

/// Moves chunks from one warp's registers, through shared memory, to D and the other staged
/// outputs. Each warp has its own rings of slots and does its own stores, so none waits for
/// another.
template <Config C>
class Outlet {
 public:
  /// `maps` are those of the staged tensors that follow D.
  Outlet(const Arguments& arguments, const TensorMap* maps, u32 consumer_warp)
      : arguments_(arguments), maps_(maps), warp_(consumer_warp) {}

  /// Each output's chunk must be stored in turn, and D's last.
  template <u32 Tensor>
  void store(const u32* words, const Position& corner) {
    using Ring = Slots<C.slot_ring(Tensor)>;
    constexpr bool kByTma = C.staged.all[Tensor].by_tma;
    const u32 slot = Ring::slot(warp_, next_slot_);
    if (Tensor == 0) next_slot_ = next_slot_ + 1 == kSlots ? 0 : next_slot_ + 1;

    // The slot's last store has read it, before any lane writes it.
    in_one_lane([] {
      if constexpr (kByTma) wait_for_store_reads<kStoresPerChunk * kSlots - 1>();
    });
    Ring::write(slot, words);
    if constexpr (kByTma) fence_shared_for_async();
    sync_warp();  // Every lane's writes, before they are read.
    if constexpr (kByTma) {
      in_one_lane([&] {
        if (corner.valid) {
          store_box(Tensor == 0 ? arguments_.d_map : maps_[Tensor - 1], Ring::origin(corner),
                    shared_base() + slot, arguments_.d_eviction);
        }
        commit_stores();
      });
    } else if (corner.valid) {
      store_by_element(slot, corner);
    }
  }

  /// Shared memory must outlive the stores that read it.
  static void drain() {
    if (kStoresPerChunk > 0 && elect_one()) wait_for_store_reads<0>();
  }

 private:
  static constexpr u32 kSlots = C.store_slots();
  static constexpr u32 kStoresPerChunk = C.staged.outputs - (C.d().by_tma ? 0 : 1);
  static_assert(kSlots >= 2);

  /// Neighbouring lanes take neighbours along D's lines, so their stores merge into whole sectors.
  void store_by_element(u32 slot, const Position& corner) const {
    using Element = Bits<C.d().element_bytes>;
    using Ring = Slots<C.slot_ring(0)>;
    constexpr Box kBox = C.slot_ring(0).box();
    constexpr bool kRowMajor = C.d().row_major;
    constexpr u32 kValues = Ring::kValues;
    constexpr u32 kAcross = min<u32>(+kBox.length, +kWarpLanes);  // Lanes along a line.
    constexpr u32 kDown = kWarpLanes / kAcross;
    constexpr u32 kPerLine = kBox.length / kAcross;
    constexpr u32 kAtOnce = min(kValues, 8U);
    const Tensor& d = arguments_.d;
    const u32 rows = arguments_.schedule.m - corner.row;
    const u32 columns = arguments_.schedule.n - corner.column;
    const u32 lines = kRowMajor ? rows : columns;
    const u32 length = kRowMajor ? columns : rows;
    const i64 down = kRowMajor ? d.row_stride : d.column_stride;
    const i64 along = kRowMajor ? d.column_stride : d.row_stride;

    const u32 first = lane_index() % kAcross;
    u32 line = lane_index() / kAcross;
    Element* to =
        d.at<Element>(corner.batch, corner.row, corner.column) + line * down + first * along;
#pragma unroll 1
    for (u32 done = 0; done < kValues; done += kAtOnce) {
      Element values[kAtOnce];
#pragma unroll
      for (u32 i = 0; i < kAtOnce; ++i) {
        const u32 at =
            slot + Ring::in_line(line + i / kPerLine * kDown, first + i % kPerLine * kAcross);
        values[i] = Shared{at, 0}.as<Element>();
      }
#pragma unroll
      for (u32 i = 0; i < kAtOnce; ++i) {
        const u32 further = i % kPerLine * kAcross;
        if (line < lines && first + further < length) to[further * along] = values[i];
        if (i % kPerLine + 1 < kPerLine) continue;
        line += kDown;
        to += kDown * down;
      }
    }
  }

  const Arguments& arguments_;
  const TensorMap* maps_;
  u32 warp_;
  u32 next_slot_ = 0;
};

}  // namespace heddle::kernel::hopper
