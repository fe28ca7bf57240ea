#pragma once

// The step for FP8, whose sums keep only about 14 bits in the tensor cores. A stage is one span of
// k. Its products start from zero, and are then scaled and added to the sums in true f32. Meanwhile
// the other consumer has the tensor cores.

#include "kernels/common/arithmetic.cuh"
#include "kernels/hopper/step.cuh"

namespace heddle::kernel::hopper {

/// One thread's scales of A or B, for `Count` lines that are `Pitch` apart, or `Far` for every
/// second one. They are loaded a span ahead, so that a stage hides the wait.
template <u32 Count, u32 Pitch, u32 Far = 2 * Pitch>
class SpanScales {
 public:
  /// Reads nothing outside the work, whose rows may not have arrived.
  void fetch(const ScaleTable& table, u32 batch, Range lines, u32 first, u32 span, bool wanted) {
#pragma unroll
    for (u32 i = 0; i < Count; ++i) {
      const u32 line = first + i / 2 * Far + i % 2 * Pitch;
      now_[i] = next_[i];
      next_[i] = wanted && line < lines.size ? *table.at(batch, lines.begin + line, span) : 0;
    }
  }
  [[nodiscard]] float operator[](u32 i) const { return now_[i]; }

 private:
  float now_[Count]{};
  float next_[Count]{};
};

template <Config C, class Mma>
class Promoter {
 public:
  /// The warp's first strip is at `first_row` of the tile, along the instruction's rows.
  Promoter(const ScaleTables* tables, const Work& work, u32 first_row)
      : tables_(tables), work_(work), first_row_(first_row) {
    fetch(0);
  }

  /// `release` is called once the stage has been read.
  void add_stage(Sums<C, Mma>& sums, const StageOperands<C>& stage, u32 step, auto release) {
    fetch(step + 1);
#pragma unroll
    for (u32 block = 0; block < C.halves * kBlocks; ++block) {
      float products[kPerBlock];
      multiply(products, stage, block);
      if (block + 1 == C.halves * kBlocks) release();
      promote(sums.blocks[block], products, block);
    }
  }

 private:
  static constexpr u32 kBlocks = Sums<C, Mma>::kBlocks;
  static constexpr u32 kPerBlock = C.right().extent / 2;
  static constexpr bool kLeftScaled = by_span(C.scaling.swapped_if(C.swap).a);
  static constexpr bool kRightScaled = by_span(C.scaling.swapped_if(C.swap).b);
  static constexpr bool kOneRight = C.right_has_one_scale();
  static constexpr u32 kLeftHalves = C.swap ? C.halves : 1;
  static constexpr u32 kRightHalves = C.swap ? 1 : C.halves;
  static_assert(StageOperands<C>::kDepth == kSpan);

  static void multiply(float (&products)[kPerBlock], const StageOperands<C>& stage, u32 block) {
    fence_mma();
    Mma::start(products, stage.left(block, 0), stage.right(block, 0));
#pragma unroll
    for (u32 k = stage.kMmaDepth; k < kSpan; k += stage.kMmaDepth)
      Mma::issue(products, stage.left(block, k), stage.right(block, k));
    commit_mma();
    wait_for_mma<0>();
#pragma unroll
    for (float& product : products) pin_register(product);
  }

  void promote(float (&sums)[kPerBlock], const float (&products)[kPerBlock], u32 block) const {
    const auto& left = left_[block / kBlocks % kLeftHalves];
    float across[2]{};
#pragma unroll
    for (u32 i = 0; i < kPerBlock; ++i) {
      if (i % 4 < 2) across[i % 2] = right_scale(block / kBlocks % kRightHalves, i);
      const float down = kLeftScaled ? left[block % kBlocks * 2 + i / 2 % 2] : 1;
      sums[i] = C.scaling.by_span() ? Lane<f32>::fused(products[i], down * across[i % 2], sums[i])
                                    : sums[i] + products[i];
    }
  }

  /// For the column of a lane's i-th sum. Unless one serves for all, a lane holds every 32nd.
  [[nodiscard]] float right_scale(u32 half, u32 i) const {
    if constexpr (!kRightScaled) return 1;
    if constexpr (kOneRight) return right_[half][0];
    const u32 column = StripLayout::column_of(0, i);
    return bit_cast<float>(
        from_lane(bit_cast<u32>(right_[half][column / kWarpLanes]),
                  column % kWarpLanes + StripLayout::column_of(lane_index(), 0)));
  }

  void fetch(u32 step) {
    const u32 span = work_.k.begin / kSpan + step;
    const bool wanted = step * kSpan < work_.k.size;
#pragma unroll
    for (u32 half = 0; half < C.halves; ++half) {
      if (kLeftScaled && half < kLeftHalves) {
        left_[half].fetch(C.swap ? tables_->b[half] : tables_->a, work_.batch,
                          C.swap ? work_.columns : work_.rows,
                          first_row_ + StripLayout::row_of(lane_index(), 0), span, wanted);
      }
      if (kRightScaled && half < kRightHalves) {
        right_[half].fetch(C.swap ? tables_->a : tables_->b[half], work_.batch,
                           C.swap ? work_.rows : work_.columns, kOneRight ? 0 : lane_index(), span,
                           wanted);
      }
    }
  }

  const ScaleTables* tables_;
  const Work& work_;
  u32 first_row_;
  SpanScales<2 * kBlocks, StripLayout::row_of(0, 2), kMmaRows> left_[C.halves];
  SpanScales<kOneRight ? 1 : ceil_div(2 * kPerBlock, kWarpLanes), kWarpLanes> right_[C.halves];
};

}  // namespace heddle::kernel::hopper
