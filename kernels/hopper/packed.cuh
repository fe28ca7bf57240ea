#pragma once

// The steps for packed weights, which are the instruction's left operand.

#include "kernels/arch/nvidia/matrices.cuh"
#include "kernels/hopper/promoter.cuh"

namespace heddle::kernel::hopper {

/// Widens weights of 4 or 8 bits exactly. Whole numbers become the low bits of a float whose last
/// bit is worth 1, and that float is then taken away.
template <class Stored, class Wide>
class Widener {
 public:
  static constexpr u32 kPairs = 16 / kBitsOf<Stored>;  // In a word.

  Widener() = default;
  explicit Widener(float zero_point)
      : zero_(narrow_pair<Wide>(kUnit + zero_point, kUnit + zero_point)) {}

  [[nodiscard]] u32 pair(u32 word, u32 index) const {
    const u32 both = word >> index * kBitsOf<Stored>;
    if constexpr (kSame<Stored, u4>) {
      return subtract_pairs<Wide>(mask_and_set(both, 0x000f'000f, kUnits), zero_);
    } else if constexpr (kSame<Stored, i8>) {  // bf16 has room for only seven bits at once.
      return subtract_pairs<Wide>(mask_and_set(both, 0x007f'007f, kUnits),
                                  mask_and_set(both, 0x0080'0080, kUnits));
    } else {
      return narrow_pair<Wide>(widen(Stored{static_cast<u8>(both)}),
                               widen(Stored{static_cast<u8>(both >> 16)}));
    }
  }

 private:
  static constexpr float kUnit = kSame<Wide, f16> ? 1024 : 128;
  static constexpr u32 kUnits = kSame<Wide, f16> ? 0x6400'6400 : 0x4300'4300;

  u32 zero_ = kUnits + kUsualZero * 0x0001'0001;
};

/// A warp's 16 lines of weights in a stage, as its lanes give them to wgmma.
template <Config C, class Mma>
class Fragments {
 public:
  void load(const Ring<C>& ring, u32 half, u32 row) {
    constexpr Operand kLeft = C.left();
    const u32 start = (!C.swap ? ring.a() : half == 0 ? ring.b() : ring.up()) - shared_base();
#pragma unroll
    for (u32 i = 0; i < kLoads; ++i) {
      const u32 own =
          lane_index() % 16 * kLeft.depth_bytes + (2 * i + lane_index() / 16) * kPackedPiece;
      words_[i] = load_matrices<false>(
          {start + row * kLeft.depth_bytes + swizzled(own, kLeft.depth_bytes), 0});
    }
  }

  /// Issues the wgmmas of a span, and converts each fragment while those of the earlier ones run.
  /// If they are promoted, the products start from zero.
  template <u32 Count>
  void multiply(float (&products)[Count], const StageOperands<C>& stage, u32 block,
                u32 span) const {
    constexpr u32 kEach = kCount / C.spans();
    u32 fragments[kEach][4];
#pragma unroll
    for (u32 i = 0; i < kEach; ++i) {
      const u64 right = stage.right(block, (span * kEach + i) * kDepth);
      convert(fragments[i], span * kEach + i);
      fence_mma();
      if (C.promotes && i == 0) {
        Mma::start(products, fragments[i], right);
      } else {
        Mma::issue(products, fragments[i], right);
      }
    }
    commit_mma();
  }

  /// For the spans that follow.
  void take_zero_points(const Excerpts<C>& excerpts, u32 span) {
    if constexpr (C.packing.zero_points) {
      rows_[0] = Converter{excerpts.zero_point(span, 0)};
      rows_[1] = Converter{excerpts.zero_point(span, 1)};
    }
  }

 private:
  using Converter = Widener<typename Mma::Left, typename Mma::Right>;
  static constexpr u32 kDepth = 16;  // Of one.
  static constexpr u32 kCount = kSpan / kDepth;
  static constexpr u32 kLoads = C.left().depth_bytes / kPackedPiece / 2;

  void convert(u32 (&fragment)[4], u32 index) const {
#pragma unroll
    for (u32 i = 0; i < 4; ++i) {
      const u32 pair = 2 * index + i / 2;
      const u32 piece = pair / Converter::kPairs;
      fragment[i] = rows_[i % 2].pair(words_[piece / 2].values[piece % 2 * 2 + i % 2],
                                      pair % Converter::kPairs);
      pin_register(fragment[i]);
    }
  }

  Pack<u32, 4> words_[kLoads];
  Converter rows_[2];
};

/// A turn is a span of one block of sums. Unless there are block scales, it adds straight to those.
template <Config C, class Mma>
void convert_stage(Sums<C, Mma>& sums, const Ring<C>& ring, u32 warp_row) {
  constexpr u32 kBlocks = Sums<C, Mma>::kBlocks;
  constexpr u32 kSpans = C.spans();
  constexpr u32 kTurns = C.halves * kBlocks * kSpans;
  constexpr bool kWide = C.right().extent > 32;  // Narrow ones gain from any overlap.
  const StageOperands<C> stage{ring.a(), ring.b(), 0};
  Fragments<C, Mma> weights;
#pragma unroll
  for (u32 turn = 0; turn < kTurns; ++turn) {
    const u32 block = turn / kSpans;
    const u32 span = turn % kSpans;
    const u32 row = warp_row + block % kBlocks * kMmaRows;
    const Excerpts<C> excerpts{ring, block / kBlocks, row};
    if (span == 0) weights.load(ring, block / kBlocks, row);
    if (kWide && turn > 0) hold_order(ring);
    weights.take_zero_points(excerpts, span);
    float products[Promoter<C>::kCount];
    weights.multiply(C.promotes ? products : sums.blocks[block], stage, block, span);
    if (kWide && kTurns == 1) hold_order(ring);
    const auto release = [&] {
      if (turn + 1 == kTurns) ring.release();
    };
    if constexpr (C.promotes) {
      Promoter<C>{excerpts, span}.add(sums.blocks[block], products, release);
    } else {
      wait_for_mma<0>();
      release();
    }
  }
}

/// Each wgmma takes the places of its values from half of the lanes.
template <Config C, class Mma>
void multiply_sparse_stage(Sums<C, Mma>& sums, const Ring<C>& ring, u32 first_row, u32 warp_row) {
  constexpr u32 kBlocks = Sums<C, Mma>::kBlocks;
  const StageOperands<C> stage{ring.a(), ring.b(), first_row};
  static_assert(stage.kDepth == kPlacesDepth);
  u32 places[C.halves * kBlocks];
#pragma unroll
  for (u32 block = 0; block < C.halves * kBlocks; ++block) {
    places[block] =
        Excerpts<C>{ring, block / kBlocks, warp_row + block % kBlocks * kMmaRows}.places();
    pin_register(places[block]);
  }
  fence_mma();
#pragma unroll
  for (u32 block = 0; block < C.halves * kBlocks; ++block)
    Mma::template issue<0>(sums.blocks[block], stage.left(block, 0), stage.right(block, 0),
                           places[block]);
#pragma unroll
  for (u32 block = 0; block < C.halves * kBlocks; ++block) {
    Mma::template issue<1>(sums.blocks[block], stage.left(block, stage.kMmaDepth),
                           stage.right(block, stage.kMmaDepth), places[block]);
  }
  commit_mma();
  wait_for_mma<0>();
  ring.release();
}

}  // namespace heddle::kernel::hopper
