#pragma once

// The main loop's second seam: what a consumer does with one stage, and the sums that it keeps.

#include "kernels/abi/hopper.hpp"
#include "kernels/arch/thread.cuh"
#include "kernels/arch/wgmma.cuh"
#include "kernels/common/epilogue.cuh"
#include "kernels/common/scheduler.cuh"

namespace heddle::kernel::hopper {

using namespace abi::hopper;

/// One thread's share of a tile: for each block of 64 instruction rows, one wgmma's result.
template <Config C>
struct Sums {
  static constexpr u32 kBlocks = C.consumer_rows() / kMmaRows;
  static constexpr u32 kPerBlock = C.right().extent / 2;
  float blocks[kBlocks][kPerBlock];

  void pin() {
#pragma unroll
    for (auto& block : blocks) {
#pragma unroll
      for (float& sum : block) pin_register(sum);
    }
  }
};

/// Issues `sums += left * right` over one stage, from the left operand's row `first_row` on.
template <Config C, class Mma>
void multiply_stage(Sums<C>& sums, u32 a, u32 b, u32 first_row) {
  constexpr Operand kLeft = C.left();
  constexpr Operand kRight = C.right();
  const u32 left_rows = (C.swap ? b : a) + first_row / kMmaRows * kLeft.offset(kMmaRows, 0);
  const auto left = MatrixDescriptor::of(left_rows, kLeft.line_bytes(), kLeft.slab_bytes());
  const auto right = MatrixDescriptor::of(C.swap ? a : b, kRight.line_bytes(), kRight.slab_bytes());

  fence_mma();
#pragma unroll
  for (u32 k = 0; k < kTileK; k += kMmaK) {
#pragma unroll
    for (u32 block = 0; block < Sums<C>::kBlocks; ++block) {
      Mma::issue(sums.blocks[block], left.at(kLeft.offset(block * kMmaRows, k)),
                 right.at(kRight.offset(0, k)));
    }
  }
  commit_mma();
}

/// Where one warp's 16 rows of one wgmma's result belong in D.
template <Config C>
struct Strip {
  Work work;
  u32 first_row;  // In the tile, along the instruction's rows.

  [[nodiscard]] Position locate(u32 mma_row, u32 mma_column) const {
    const u32 row = C.swap ? mma_column : first_row + mma_row;
    const u32 column = C.swap ? first_row + mma_row : mma_column;
    return {work.batch, i64{work.rows.begin} + row, i64{work.columns.begin} + column,
            row < work.rows.size && column < work.columns.size};
  }
};

/// One thread's sums in a strip, as the epilogue sees them.
template <Config C>
struct Fragment {
  const float (&sums)[Sums<C>::kPerBlock];
  Strip<C> strip;

  /// Sum i's place among the warp's instruction rows and columns.
  static u32 row_of(u32 i) { return lane_index() / 4 + 8 * (i / 2 % 2); }
  static u32 column_of(u32 i) { return 8 * (i / 4) + 2 * (lane_index() % 4) + i % 2; }

  [[nodiscard]] float sum(u32 i) const { return sums[i]; }
  [[nodiscard]] Position position(u32 i) const { return strip.locate(row_of(i), column_of(i)); }
};

}  // namespace heddle::kernel::hopper
