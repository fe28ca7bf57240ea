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
    return strip_of(chunk).position(0, column_of(chunk));
  }
  static u32 column_of(u32 chunk) { return chunk % kPerStrip * kColumns; }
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

  static constexpr u32 in_line(u32 line, u32 element) {
    constexpr u32 kLineBytes = R.line_bytes();
    return swizzled(line * kLineBytes + element * kBytes, kLineBytes);
  }

  /// The words are full of values.
  static void write(u32 slot, const u32* words) {
#pragma unroll
    for (u32 i = 0; i < kValues; i += kBytes == 2 ? 8 : 2) {
      if constexpr (kBytes == 2) {
        store_matrices<R.transposed>(matrix_line(slot, i), {words[i / 2], words[i / 2 + 1],
                                                            words[i / 2 + 2], words[i / 2 + 3]});
      } else if constexpr (kBytes == 1) {
        write_bytes(slot, i, static_cast<u16>(words[i / 4] >> i % 4 * 8));
      } else if constexpr (R.transposed) {
        store_shared(value(slot, i), words[i]);
        store_shared(value(slot, i + 1), words[i + 1]);
      } else {
        store_shared(value(slot, i), words[i], words[i + 1]);
      }
    }
  }

  /// A word holds one value of 4 bytes, or else two.
  static void read(u32 slot, u32* words) {
#pragma unroll
    for (u32 i = 0; i < kValues; i += kBytes == 2 ? 8 : 2) {
      if constexpr (kBytes == 2) {
        const auto pairs = load_matrices<R.transposed>(matrix_line(slot, i));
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
  static constexpr u32 at(u32 row, u32 column) {
    return R.transposed ? in_line(column, row) : in_line(row, column);
  }

  /// A lane's own offset and a constant one have no bit in common but those that swizzling flips.
  /// The rest of the constant folds into the instruction, so a few registers serve for all
  /// addresses.
  static Shared join(u32 slot, u32 own, u32 constant) {
    constexpr u32 kFlipped = R.line_bytes() - 16;
    return {slot + (own ^ (constant & kFlipped)), constant & ~kFlipped};
  }

  static Shared value(u32 slot, u32 i) {
    const auto of = [](u32 lane, u32 index) {
      return at(StripLayout::row_of(lane, index), StripLayout::column_of(lane, index));
    };
    return join(slot, of(lane_index(), 0), of(0, i));
  }

  /// The line that this lane names, for the 16 columns that start with value i.
  static Shared matrix_line(u32 slot, u32 i) {
    const u32 lane = lane_index();
    const u32 row = lane & 8;
    const u32 column = 8 * (lane / 16);
    return join(slot, R.transposed ? at(row, column + lane % 8) : at(row + lane % 8, column),
                at(0, 2 * i));
  }

  static void write_bytes(u32 slot, u32 i, u16 pair) {
    if constexpr (R.transposed) {
      value(slot, i).template as<u8>() = static_cast<u8>(pair);
      value(slot, i + 1).template as<u8>() = static_cast<u8>(pair >> 8);
    } else {
      value(slot, i).template as<u16>() = pair;
    }
  }

  template <class T>
  static Pack<T, 2> read_pair(u32 slot, u32 i) {
    const Shared first = value(slot, i);
    if constexpr (R.transposed) return {first.as<T>(), value(slot, i + 1).template as<T>()};
    return first.as<Pack<T, 2>>();
  }
};

}  // namespace heddle::kernel::hopper
