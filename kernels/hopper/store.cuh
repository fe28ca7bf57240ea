#pragma once

#include "kernels/abi/hopper.hpp"
#include "kernels/arch/numeric.cuh"
#include "kernels/arch/shared.cuh"
#include "kernels/arch/tma.cuh"
#include "kernels/common/epilogue.cuh"
#include "kernels/hopper/step.cuh"

namespace heddle::kernel::hopper {

/// Takes one warp's sums through the epilogue and out to D, a chunk of columns at a time. Each warp
/// has its own ring of slots in shared memory and issues its own TMA stores, so none waits for
/// another.
template <Config C, class Epilogue>
class Writer {
 public:
  Writer(const Arguments& arguments, u32 consumer_warp)
      : arguments_(arguments),
        slots_(shared_base() + kStagingOffset + consumer_warp * kSlots * kSlotBytes) {}

  void write(const Fragment<C>& fragment) {
#pragma unroll
    for (u32 first = 0; first < Sums<C>::kPerBlock; first += kChunkValues) {
      float values[kChunkValues];
      evaluate<Epilogue>(values, arguments_.epilogue, fragment, first);
      if constexpr (C.d.transfer == Transfer::tma) {
        store_chunk(values, fragment.locate(0, 2 * first));
      } else {
        store_elements<Output>(values, arguments_.epilogue.d, fragment, first);
      }
    }
  }

  /// Shared memory must outlive the stores that read it.
  static void finish() {
    if (elect_one()) wait_for_store_reads<0>();
  }

 private:
  using Output = typename Epilogue::Output;
  static constexpr u32 kChunkValues = C.chunk_columns() / 2;
  static constexpr u32 kStagingOffset = C.staging_offset();
  static constexpr u32 kSlots = C.slots();
  static constexpr u32 kSlotBytes = C.slot_bytes();
  static constexpr u32 kLineBytes = C.store_box().length * sizeof(Output);
  static constexpr bool kTransposed = C.stores_transposed();
  static_assert(sizeof(Output) == C.d.element_bytes && kSlots >= 2);

  void store_chunk(const float (&values)[kChunkValues], const Position& corner) {
    const u32 slot = slots_ + next_slot_ * kSlotBytes;
    next_slot_ = next_slot_ + 1 == kSlots ? 0 : next_slot_ + 1;

    if (elect_one()) wait_for_store_reads<kSlots - 1>();
    sync_warp();  // The slot's last store has read it, before any lane writes it.
    fill(slot, values);
    fence_shared_for_async();
    sync_warp();  // Every lane's writes, before TMA's read.
    if (elect_one()) {
      const u32 element = C.d.row_major ? corner.column : corner.row;
      const u32 line = C.d.row_major ? corner.row : corner.column;
      if (corner.valid) store_box(arguments_.d_map, {element, line, corner.batch}, slot);
      commit_stores();
    }
  }

  static u32 address(u32 slot, u32 line, u32 element) {
    return slot + swizzled(line * kLineBytes + element * sizeof(Output), kLineBytes);
  }

  static void fill(u32 slot, const float (&values)[kChunkValues])
    requires(sizeof(Output) == 2)
  {
    const u32 lane = lane_index();
#pragma unroll
    for (u32 i = 0; i < kChunkValues; i += 8) {  // 16 columns
      u32 pairs[4];
#pragma unroll
      for (u32 j = 0; j < 4; ++j) {
        pairs[j] = narrow_pair<Output>(values[i + 2 * j], values[i + 2 * j + 1]);
      }
      const u32 matrix_row = lane & 8;
      const u32 matrix_column = 2 * i + 8 * (lane / 16);
      store_matrices<kTransposed>(kTransposed ? address(slot, matrix_column + lane % 8, matrix_row)
                                              : address(slot, matrix_row + lane % 8, matrix_column),
                                  pairs);
    }
  }

  static void fill(u32 slot, const float (&values)[kChunkValues])
    requires(sizeof(Output) == 4)
  {
#pragma unroll
    for (u32 i = 0; i < kChunkValues; i += 2) {
      const u32 row = Fragment<C>::row_of(i);
      const u32 column = Fragment<C>::column_of(i);
      if constexpr (kTransposed) {
        store_shared(address(slot, column, row), values[i]);
        store_shared(address(slot, column + 1, row), values[i + 1]);
      } else {
        store_shared(address(slot, row, column), values[i], values[i + 1]);
      }
    }
  }

  const Arguments& arguments_;
  u32 slots_;
  u32 next_slot_ = 0;
};

}  // namespace heddle::kernel::hopper
