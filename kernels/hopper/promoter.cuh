#pragma once

// Promotion: the products of a span of k start from zero, and are then scaled and added to the sums
// in true f32. FP8 needs it since its sums keep only about 14 bits in the tensor cores, and block
// scales are exact that way. Meanwhile the other consumer has the tensor cores.

#include "kernels/common/arithmetic.cuh"
#include "kernels/hopper/porter.cuh"
#include "kernels/hopper/step.cuh"

namespace heddle::kernel::hopper {

/// For one block of sums and one span. It is made while the wgmmas run, which hides its reads.
template <Config C>
class Promoter {
 public:
  static constexpr u32 kCount = C.right().extent / 2;

  Promoter(const Excerpts<C>& excerpts, u32 span) : excerpts_(excerpts), span_(span) {
#pragma unroll
    for (u32 i = 0; i < 2 * kShared; ++i) {
      factors_[i] = kLeftScaled ? excerpts.left_scale(span, i % 2) : 1;
      if constexpr (kRightInBlocks) factors_[i] *= excerpts.right_scale(span, i / 2 * kSharers);
    }
  }

  /// Waits for the products.
  void add(float (&sums)[kCount], float (&products)[kCount], auto when_done) {
    wait_for_mma<0>();
#pragma unroll
    for (float& product : products) pin_register(product);
    if constexpr (!kEachColumn) when_done();
    Pack<float, 2> across{{1, 1}};
#pragma unroll
    for (u32 i = 0; i < kCount; ++i) {
      const u32 column = StripLayout::column_of(0, i);
      if (kEachColumn && i % 4 == 0) {
        across = excerpts_.template right_scale<Pack<float, 2>>(
            span_, column, StripLayout::column_of(lane_index(), 0));
      }
      const float factor = factors_[column / kSharers * 2 + i / 2 % 2] * across.values[i % 2];
      sums[i] = C.scaling.by_span() ? Lane<f32>::fused(products[i], factor, sums[i])
                                    : sums[i] + products[i];
    }
    if constexpr (kEachColumn) when_done();
  }

 private:
  static constexpr bool kLeftScaled = by_span(C.scaling.swapped_if(C.swap).a);
  static constexpr bool kRightInBlocks = C.scaling.swapped_if(C.swap).b == Scaling::blocks;
  static constexpr bool kEachColumn = C.scales_each_column();
  static constexpr u32 kSharers = kRightInBlocks ? widest_line(2 * kCount, kSpan) : 2 * kCount;
  static constexpr u32 kShared = 2 * kCount / kSharers;

  const Excerpts<C>& excerpts_;
  u32 span_;
  float factors_[2 * kShared];  // For each run of columns that share them, and each of two rows.
};

/// The assembler moves no wgmma across a wait, and this one passes at once. Where a stage has
/// several turns of products, it would start the next before the last are added, and spill. Where
/// it has one, it would wait for scales between two wgmmas and let the other consumer's in. The two
/// consumers then fall into step, and lose a fifth.
template <Config C>
void hold_order(const Ring<C>& ring) {
  if constexpr (C.scaling.by_span()) ring.wait();
}

/// The step for FP8, whose stage is one span. It takes a block of 64 rows at a time, so that only
/// that block's products need registers.
template <Config C, class Mma>
void promote_stage(Sums<C, Mma>& sums, const Ring<C>& ring, u32 first_row, u32 warp_row) {
  constexpr u32 kBlocks = Sums<C, Mma>::kBlocks;
  const StageOperands<C> stage{ring.a(), ring.b(), first_row};
  static_assert(stage.kDepth == kSpan);
#pragma unroll
  for (u32 block = 0; block < C.halves * kBlocks; ++block) {
    float products[Promoter<C>::kCount];
    if (block > 0) hold_order(ring);
    fence_mma();
    Mma::start(products, stage.left(block, 0), stage.right(block, 0));
#pragma unroll
    for (u32 k = stage.kMmaDepth; k < kSpan; k += stage.kMmaDepth)
      Mma::issue(products, stage.left(block, k), stage.right(block, k));
    commit_mma();
    if (C.halves * kBlocks == 1) hold_order(ring);
    const Excerpts<C> excerpts{ring, block / kBlocks, warp_row + block % kBlocks * kMmaRows};
    Promoter<C>{excerpts, 0}.add(sums.blocks[block], products, [&] {
      if (block + 1 == C.halves * kBlocks) ring.release();
    });
  }
}

}  // namespace heddle::kernel::hopper
