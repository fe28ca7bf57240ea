#pragma once

#include "kernels/abi/hopper.hpp"
#include "kernels/arch/nvidia/hopper.cuh"
#include "kernels/arch/nvidia/tma.cuh"
#include "kernels/hopper/step.cuh"

namespace heddle::kernel::hopper {

/// Moves chunks of a strip from one warp's registers, through shared memory, to D. Each warp has
/// its own ring of slots and issues its own TMA stores, so none waits for another.
template <Config C>
class Staging {
 public:
  static constexpr u32 kValues = C.chunk_columns() / 2;  // Of each thread, in a chunk.
  /// One thread's part of a chunk, narrowed.
  using Chunk = Pack<u32, kValues * C.d.element_bytes / 4>;

  Staging(const TensorMap& map, u32 consumer_warp)
      : map_(map), slots_(shared_base() + kOffset + consumer_warp * kSlots * kSlotBytes) {}

  void store(const Chunk& chunk, const Position& corner) {
    const u32 slot = slots_ + next_slot_ * kSlotBytes;
    next_slot_ = next_slot_ + 1 == kSlots ? 0 : next_slot_ + 1;

    if (elect_one()) wait_for_store_reads<kSlots - 1>();
    sync_warp();  // The slot's last store has read it, before any lane writes it.
    if constexpr (C.d.element_bytes == 2) {
      fill_with_pairs(slot, chunk.values);
    } else {
      fill_with_words(slot, chunk.values);
    }
    fence_shared_for_async();
    sync_warp();  // Every lane's writes, before TMA's read.
    if (elect_one()) {
      const u32 element = C.d.row_major ? corner.column : corner.row;
      const u32 line = C.d.row_major ? corner.row : corner.column;
      if (corner.valid) store_box(map_, {element, line, corner.batch}, slot);
      commit_stores();
    }
  }

  /// Shared memory must outlive the stores that read it.
  static void drain() {
    if (elect_one()) wait_for_store_reads<0>();
  }

 private:
  static constexpr u32 kOffset = C.staging_offset();
  static constexpr u32 kSlots = C.slots();
  static constexpr u32 kSlotBytes = C.slot_bytes();
  static constexpr u32 kLineBytes = C.store_box().length * C.d.element_bytes;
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

  const TensorMap& map_;
  u32 slots_;
  u32 next_slot_ = 0;
};

}  // namespace heddle::kernel::hopper
