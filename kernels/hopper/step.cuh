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

/// A stage, as one consumer's wgmmas see it: from the left operand's row `first_row` on.
template <Config C>
class StageOperands {
 public:
  static constexpr u32 kDepth = C.a.depth();
  static constexpr u32 kMmaDepth = C.mma_depth();

  StageOperands(u32 a, u32 b, u32 first_row)
      : left_(descriptor<C.left()>((C.swap ? b : a) +
                                   first_row / kMmaRows * offset<C.left()>(kMmaRows, 0))),
        right_(descriptor<C.right()>(C.swap ? a : b)) {}

  /// For one of the blocks of the sums.
  [[nodiscard]] u64 left(u32 block, u32 k) const {
    return left_.at(offset<C.left()>(block % kBlocks * kMmaRows, k) + (C.swap ? half(block) : 0));
  }
  [[nodiscard]] u64 right(u32 block, u32 k) const {
    return right_.at(offset<C.right()>(0, k) + (C.swap ? 0 : half(block)));
  }

 private:
  static constexpr u32 kBlocks = C.consumer_rows() / kMmaRows;
  static constexpr u32 kHalfBytes = C.b.bytes();

  template <Operand O>
  static MatrixDescriptor descriptor(u32 address) {
    constexpr Operand kOperand = O;
    return MatrixDescriptor::of(address, kOperand.line_bytes(), kOperand.slab_bytes());
  }
  template <Operand O>
  static constexpr u32 offset(u32 i, u32 k) {
    constexpr Operand kOperand = O;
    return kOperand.offset(i, k);
  }
  static constexpr u32 half(u32 block) { return block / kBlocks * kHalfBytes; }

  MatrixDescriptor left_;
  MatrixDescriptor right_;
};

/// Issues `sums += left * right` over one stage.
template <Config C, class Mma>
void multiply_stage(Sums<C, Mma>& sums, const StageOperands<C>& stage) {
  fence_mma();
#pragma unroll
  for (u32 k = 0; k < stage.kDepth; k += stage.kMmaDepth) {
#pragma unroll
    for (u32 block = 0; block < C.halves * Sums<C, Mma>::kBlocks; ++block)
      Mma::issue(sums.blocks[block], stage.left(block, k), stage.right(block, k));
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
