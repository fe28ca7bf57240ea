#pragma once

// The main loop's second seam: what a warp does with a stage, and the sums that it keeps.

#include "kernels/arch/instruction.cuh"
#include "kernels/common/sums.cuh"
#include "kernels/portable/loader.cuh"

namespace heddle::kernel::portable {

/// One warp's part of a tile, in the instruction's rows and columns.
template <Config C, class Mma>
class WarpTile {
 public:
  static constexpr u32 kDown = C.blocks_down();
  static constexpr u32 kAcross = C.blocks_across();
  static constexpr u32 kPerBlock = C.instruction.sums_per_lane();
  using Sums = ThreadSums<typename Mma::Sum, C.halves * kDown * kAcross, kPerBlock>;

  /// A lane's operands for one instruction's depth of k.
  struct Slice {
    Words left[kDown];
    Words right[kAcross];
    Words up[C.swap ? kDown : kAcross];  // B's second half, if there are two.
  };

  explicit WarpTile(u32 warp)
      : corner_{warp / kWarpsAcross * kDown * kRows, warp % kWarpsAcross * kAcross * kColumns},
        left_(first_offset<C.left(), Side::left>(corner_.row)),
        right_(first_offset<C.right(), Side::right>(corner_.column)) {}

  [[nodiscard]] Slice read(const Ring<C>& stage, u32 slice) const {
    Slice operands;
    read<C.left(), kRows>(operands.left, C.swap ? stage.b() : stage.a(), left_, slice);
    read<C.right(), kColumns>(operands.right, C.swap ? stage.a() : stage.b(), right_, slice);
    if constexpr (C.halves == 2) {
      read<C.b, C.swap ? kRows : kColumns>(operands.up, stage.up(), C.swap ? left_ : right_, slice);
    }
    return operands;
  }

  /// One row of blocks.
  static void multiply(Sums& sums, const Slice& operands, u32 down) {
#pragma unroll
    for (u32 across = 0; across < kAcross; ++across) {
      Mma::multiply(sums.blocks[down * kAcross + across], operands.left[down],
                    operands.right[across]);
      if constexpr (C.halves == 2) {
        Mma::multiply(sums.blocks[(kDown + down) * kAcross + across],
                      C.swap ? operands.up[down] : operands.left[down],
                      C.swap ? operands.right[across] : operands.up[across]);
      }
    }
  }

  /// Where the warp's part starts in the tile.
  [[nodiscard]] Cell corner() const { return corner_; }

 private:
  static constexpr u32 kRows = C.instruction.rows;
  static constexpr u32 kColumns = C.instruction.columns;
  static constexpr u32 kWarpsAcross = C.warps_across();

  template <Operand O, Side S>
  static u32 first_offset(u32 first) {
    constexpr Operand kOperand = O;
    const Place place = Mma::template first_read<S>(lane_index(), O.stage_k_major);
    return kOperand.offset({first + place.i, place.k});
  }

  template <Operand O, u32 BlockExtent, u32 Blocks>
  static void read(Words (&blocks)[Blocks], u32 stage, u32 first, u32 slice) {
#pragma unroll
    for (u32 block = 0; block < Blocks; ++block) {
      blocks[block] = Mma::template read<O.stage_k_major>([&](u32 below) {
        constexpr Operand kOperand = O;
        const Place place{block * BlockExtent + below,
                          slice * C.instruction.depth_bytes / O.element_bytes};
        return join(stage, first, kOperand.offset(place));
      });
    }
  }

  Cell corner_;
  u32 left_;  // Offsets of the lane's first reads.
  u32 right_;
};

}  // namespace heddle::kernel::portable
