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

  /// Writes an output's part of the next chunk to its slot.
  template <u32 Tensor>
  void put(const u32* words) const {
    using Ring = Slots<C.slot_ring(Tensor)>;
    // The slot's last store has read it, before any lane writes it.
    if constexpr (kAnyByTma) wait_for_store_reads<kSlots - 1>();
    sync_warp();
    Ring::write(Ring::slot(warp_, slot_), words);
  }

  /// Stores the chunk, once every output has put its part. A fence is slow, so they share one, and
  /// so does the `request` for more inputs.
  void send(Position corner, Range rows, auto request) {
    const u32 end_row = kGroupsRows ? rows.begin + rows.size : arguments_.schedule.m;
    const bool by_tma = !kGroupsRows || corner.row + kChunkRows <= end_row;
    if constexpr (kGroupsRows) corner.batch = 0;
    constexpr bool kUsesTma = kAnyByTma || C.staged.inputs > 0;
    if constexpr (kUsesTma) fence_shared_for_async();
    sync_warp();  // Every lane's writes, before they are read.
    if constexpr (kUsesTma) {
      in_one_lane([&] {
        if (corner.valid && by_tma) store_boxes(corner);
        commit_stores();
        request();
      });
    }
    if constexpr (!C.d().by_tma || kGroupsRows) {
      if (corner.valid && (kFirstByTma != 0 || !by_tma))
        store_by_element(Slots<C.slot_ring(0)>::slot(warp_, slot_), corner, end_row);
    }
    slot_ = slot_ + 1 == kSlots ? 0 : slot_ + 1;
  }

  /// Shared memory must outlive the stores that read it.
  static void drain() {
    if constexpr (kAnyByTma) wait_for_store_reads<0>();
  }

 private:
  static constexpr u32 kSlots = C.store_slots();
  static constexpr u32 kFirstByTma = C.d().by_tma ? 0 : 1;
  static constexpr bool kAnyByTma = kFirstByTma < C.staged.outputs;
  // A box would overwrite the next group's rows, so a group's last chunk goes element by element.
  static constexpr bool kGroupsRows = C.a.grouping == Grouping::rows;
  static constexpr u32 kChunkRows = C.granule().rows;
  static_assert(kSlots >= 2 && (!kGroupsRows || C.staged.outputs == 1));

  template <u32 Tensor = kFirstByTma>
  void store_boxes(const Position& corner) const {
    if constexpr (Tensor < C.staged.outputs) {
      using Ring = Slots<C.slot_ring(Tensor)>;
      store_box(Tensor == 0 ? arguments_.d_map : maps_[Tensor - 1], Ring::origin(corner),
                shared_base() + Ring::slot(warp_, slot_), arguments_.d_eviction);
      store_boxes<Tensor + 1>(corner);
    }
  }

  /// Neighbouring lanes take neighbours along D's lines, so their stores merge into whole sectors.
  void store_by_element(u32 slot, const Position& corner, u32 end_row) const {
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
    const u32 rows = end_row - corner.row;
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
  u32 slot_ = 0;
};

}  // namespace heddle::kernel::hopper
