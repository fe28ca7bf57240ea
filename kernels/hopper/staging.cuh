#pragma once

#include "kernels/abi/hopper.hpp"
#include "kernels/arch/nvidia/hopper.cuh"
#include "kernels/arch/nvidia/tma.cuh"
#include "kernels/hopper/step.cuh"

namespace heddle::kernel::hopper {

/// Moves chunks of a strip from one warp's registers, through shared memory, to D. Each warp has
/// its own ring of slots and does its own stores, so none waits for another.
template <Config C>
class Staging {
 public:
  static constexpr u32 kValues = C.chunk_columns() / 2;  // Of each thread, in a chunk.
  /// One thread's part of a chunk, narrowed.
  using Chunk = Pack<u32, kValues * C.d.element_bytes / 4>;

  Staging(const Arguments& arguments, u32 consumer_warp)
      : arguments_(arguments), slots_(kOffset + consumer_warp * kSlots * kSlotBytes) {}

  void store(const Chunk& chunk, const Position& corner) {
    const u32 slot = slots_ + next_slot_ * kSlotBytes;
    next_slot_ = next_slot_ + 1 == kSlots ? 0 : next_slot_ + 1;

    // The slot's last store has read it, before any lane writes it.
    in_one_lane([] {
      if constexpr (C.d.by_tma) wait_for_store_reads<kSlots - 1>();
    });
    if constexpr (C.d.element_bytes == 2) {
      fill_with_pairs(shared_base() + slot, chunk.values);
    } else {
      fill_with_words(shared_base() + slot, chunk.values);
    }
    if constexpr (C.d.by_tma) fence_shared_for_async();
    sync_warp();  // Every lane's writes, before they are read.
    if constexpr (C.d.by_tma) {
      in_one_lane([&] { store_by_tma(shared_base() + slot, corner); });
    } else if (corner.valid) {
      store_by_element(slot, corner);
    }
  }

  /// Shared memory must outlive the stores that read it.
  static void drain() {
    if (C.d.by_tma && elect_one()) wait_for_store_reads<0>();
  }

 private:
  static constexpr u32 kOffset = C.staging_offset();
  static constexpr u32 kSlots = C.slots();
  static constexpr u32 kSlotBytes = C.slot_bytes();
  static constexpr Box kBox = C.store_box();
  static constexpr u32 kLineBytes = kBox.length * C.d.element_bytes;
  static constexpr bool kTransposed = C.stores_transposed();
  static_assert(kSlots >= 2);

  static u32 address(u32 slot, u32 line, u32 element) {
    return slot + swizzled(line * kLineBytes + element * C.d.element_bytes, kLineBytes);
  }

  static void fill_with_pairs(u32 slot, const u32* pairs) {
    const u32 lane = lane_index();
#pragma unroll
    for (u32 i = 0; i < kValues; i += 8) {  // 16 columns
      const u32 matrix_row = lane & 8;
      const u32 matrix_column = 2 * i + 8 * (lane / 16);
      store_matrices<kTransposed>(
          kTransposed ? address(slot, matrix_column + lane % 8, matrix_row)
                      : address(slot, matrix_row + lane % 8, matrix_column),
          {pairs[i / 2], pairs[i / 2 + 1], pairs[i / 2 + 2], pairs[i / 2 + 3]});
    }
  }

  static void fill_with_words(u32 slot, const u32* values) {
#pragma unroll
    for (u32 i = 0; i < kValues; i += 2) {
      const u32 row = Strip<C>::row_of(i);
      const u32 column = Strip<C>::column_of(i);
      if constexpr (kTransposed) {
        store_shared(address(slot, column, row), values[i]);
        store_shared(address(slot, column + 1, row), values[i + 1]);
      } else {
        store_shared(address(slot, row, column), values[i], values[i + 1]);
      }
    }
  }

  void store_by_tma(u32 slot, const Position& corner) const {
    const u32 element = C.d.row_major ? corner.column : corner.row;
    const u32 line = C.d.row_major ? corner.row : corner.column;
    if (corner.valid) {
      store_box(arguments_.d_map, {element, line, corner.batch}, slot, arguments_.d_eviction);
    }
    commit_stores();
  }

  /// Neighbouring lanes take neighbours along D's lines, so their stores merge into whole sectors.
  void store_by_element(u32 slot, const Position& corner) const {
    using Element = Bits<C.d.element_bytes>;
    constexpr u32 kAcross = min<u32>(+kBox.length, +kWarpLanes);  // Lanes along a line.
    constexpr u32 kDown = kWarpLanes / kAcross;
    constexpr u32 kPerLine = kBox.length / kAcross;
    constexpr u32 kAtOnce = min(kValues, 8U);
    const Tensor& d = arguments_.d;
    const u32 rows = arguments_.schedule.m - corner.row;
    const u32 columns = arguments_.schedule.n - corner.column;
    const u32 lines = C.d.row_major ? rows : columns;
    const u32 length = C.d.row_major ? columns : rows;
    const i64 down = C.d.row_major ? d.row_stride : d.column_stride;
    const i64 along = C.d.row_major ? d.column_stride : d.row_stride;

    const u32 first = lane_index() % kAcross;
    u32 line = lane_index() / kAcross;
    Element* to =
        d.at<Element>(corner.batch, corner.row, corner.column) + line * down + first * along;
#pragma unroll 1
    for (u32 done = 0; done < kValues; done += kAtOnce) {
      Element values[kAtOnce];
#pragma unroll
      for (u32 i = 0; i < kAtOnce; ++i) {
        const u32 at = address(slot, line + i / kPerLine * kDown, first + i % kPerLine * kAcross);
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
  u32 slots_;  // An offset in shared memory.
  u32 next_slot_ = 0;
};

}  // namespace heddle::kernel::hopper
