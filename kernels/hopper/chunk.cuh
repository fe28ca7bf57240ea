#pragma once

// A chunk's two forms: a box in shared memory, and values in a warp's registers, in the order of
// its sums.

#include "kernels/arch/nvidia/matrices.cuh"
#include "kernels/arch/nvidia/tma.cuh"
#include "kernels/hopper/step.cuh"

namespace heddle::kernel::hopper {

/// One warp's part of a tile, chunk by chunk.
template <Config C>
struct Chunks {
  static constexpr u32 kCount = C.chunks();
  static constexpr u32 kColumns = C.chunk_columns();
  static constexpr u32 kValues = kColumns / 2;  // Of each thread.
  static constexpr u32 kPerStrip = C.right().extent / kColumns;

  Work work;
  u32 first_row;  // Of its first strip in the tile, along the instruction's rows.

  [[nodiscard]] Strip<C> strip_of(u32 chunk) const {
    return {work, first_row + chunk / kPerStrip * kMmaRows};
  }
  [[nodiscard]] Position corner_of(u32 chunk) const {
    return strip_of(chunk).position(0, chunk % kPerStrip * kColumns);
  }
};

/// Slots are given as offsets in shared memory.
template <SlotRing R>
class Slots {
 public:
  static constexpr u32 kValues = R.columns / 2;
  static constexpr u32 kBytes = R.tensor.element_bytes;
  static constexpr u32 kSlotBytes = R.slot_bytes();

  static u32 slot(u32 consumer_warp, u32 index) {
    constexpr u32 kStart = R.start;
    constexpr u32 kSlots = R.slots;
    return kStart + consumer_warp * kSlots * kSlotBytes + index * kSlotBytes;
  }

  static BoxOrigin origin(const Position& corner) {
    const auto row = static_cast<u32>(corner.row);
    const auto column = static_cast<u32>(corner.column);
    return R.tensor.row_major ? BoxOrigin{column, row, corner.batch}
                              : BoxOrigin{row, column, corner.batch};
  }

  static u32 in_line(u32 slot, u32 line, u32 element) {
    constexpr u32 kLineBytes = R.line_bytes();
    return slot + swizzled(line * kLineBytes + element * kBytes, kLineBytes);
  }

  /// A word holds one value of 4 bytes, or else two.
  static void write(u32 slot, const u32* words) {
    slot += shared_base();
#pragma unroll
    for (u32 i = 0; i < kValues; i += kBytes == 2 ? 8 : 2) {
      if constexpr (kBytes == 2) {
        store_matrices<R.transposed>(matrix_line(slot, i), {words[i / 2], words[i / 2 + 1],
                                                            words[i / 2 + 2], words[i / 2 + 3]});
      } else if constexpr (R.transposed) {
        store_shared(value(slot, i), words[i]);
        store_shared(value(slot, i + 1), words[i + 1]);
      } else {
        store_shared(value(slot, i), words[i], words[i + 1]);
      }
    }
  }

  static void read(u32 slot, u32* words) {
#pragma unroll
    for (u32 i = 0; i < kValues; i += kBytes == 2 ? 8 : 2) {
      if constexpr (kBytes == 2) {
        const auto pairs = load_matrices<R.transposed>({matrix_line(slot, i), 0});
#pragma unroll
        for (u32 j = 0; j < 4; ++j) words[i / 2 + j] = pairs.values[j];
      } else if constexpr (kBytes == 1) {
        words[i / 2] = bit_cast<u16>(read_pair<u8>(slot, i));
      } else {
        const auto pair = read_pair<u32>(slot, i);
        words[i] = pair.values[0];
        words[i + 1] = pair.values[1];
      }
    }
  }

 private:
  static u32 value(u32 slot, u32 i) {
    const u32 row = StripLayout::row_of(lane_index(), i);
    const u32 column = StripLayout::column_of(lane_index(), i);
    return R.transposed ? in_line(slot, column, row) : in_line(slot, row, column);
  }

  /// The line that this lane names, for the 16 columns that start with value i.
  static u32 matrix_line(u32 slot, u32 i) {
    const u32 lane = lane_index();
    const u32 row = lane & 8;
    const u32 column = 2 * i + 8 * (lane / 16);
    return R.transposed ? in_line(slot, column + lane % 8, row)
                        : in_line(slot, row + lane % 8, column);
  }

  template <class T>
  static Pack<T, 2> read_pair(u32 slot, u32 i) {
    const Shared first{value(slot, i), 0};
    if constexpr (R.transposed) return {first.as<T>(), Shared{value(slot, i + 1), 0}.as<T>()};
    return first.as<Pack<T, 2>>();
  }
};

}  // namespace heddle::kernel::hopper
