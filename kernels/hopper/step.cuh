#pragma once

// The main loop's second seam: what a consumer does with one stage, and the sums that it keeps.

#include "kernels/abi/hopper.hpp"
#include "kernels/arch/nvidia/hopper.cuh"
#include "kernels/arch/nvidia/wgmma.cuh"
#include "kernels/common/epilogue.cuh"
#include "kernels/common/sums.cuh"

namespace heddle::kernel::hopper {

using namespace abi::hopper;

/// One thread's share of a tile: for each half of B and block of 64 instruction rows, one wgmma's
/// result.
template <Config C, class Mma>
struct Sums
    : ThreadSums<typename Mma::Sum, C.halves * C.consumer_rows() / kMmaRows, C.right().extent / 2> {
  static constexpr u32 kBlocks = C.consumer_rows() / kMmaRows;

  void pin() {
#pragma unroll
    for (u32 i = 0; i < Sums::kCount; ++i) pin_register((*this)[i]);
  }
};

/// Issues `sums += left * right` over one stage, from the left operand's row `first_row` on.
template <Config C, class Mma>
void multiply_stage(Sums<C, Mma>& sums, u32 a, u32 b, u32 first_row) {
  constexpr Operand kLeft = C.left();
  constexpr Operand kRight = C.right();
  constexpr u32 kBlocks = Sums<C, Mma>::kBlocks;
  constexpr u32 kHalfBytes = C.b.bytes();
  const u32 left_rows = (C.swap ? b : a) + first_row / kMmaRows * kLeft.offset(kMmaRows, 0);
  const auto left = MatrixDescriptor::of(left_rows, kLeft.line_bytes(), kLeft.slab_bytes());
  const auto right = MatrixDescriptor::of(C.swap ? a : b, kRight.line_bytes(), kRight.slab_bytes());

  fence_mma();
#pragma unroll
  for (u32 k = 0; k < kLeft.depth(); k += kMmaDepthBytes / kLeft.element_bytes) {
#pragma unroll
    for (u32 block = 0; block < C.halves * kBlocks; ++block) {
      const u32 half = block / kBlocks * kHalfBytes;
      Mma::issue(sums.blocks[block],
                 left.at(kLeft.offset(block % kBlocks * kMmaRows, k) + (C.swap ? half : 0)),
                 right.at(kRight.offset(0, k) + (C.swap ? 0 : half)));
    }
  }
  commit_mma();
}

/// Where a lane's i-th sum lies among its warp's 16 rows of one wgmma's result.
struct StripLayout {
  static constexpr u32 row_of(u32 lane, u32 i) { return lane / 4 + 8 * (i / 2 % 2); }
  static constexpr u32 column_of(u32 lane, u32 i) { return 8 * (i / 4) + 2 * (lane % 4) + i % 2; }
};

/// Where those rows belong in D.
template <Config C>
struct Strip {
  Work work;
  u32 first_row;  // In the tile, along the instruction's rows.

  [[nodiscard]] Anchor<C.swap> anchor() const {
    return {work, first_row + StripLayout::row_of(lane_index(), 0),
            StripLayout::column_of(lane_index(), 0)};
  }

  [[nodiscard]] Position position(u32 row, u32 column) const {
    return C.swap ? locate(work, column, first_row + row) : locate(work, first_row + row, column);
  }
};

}  // namespace heddle::kernel::hopper
