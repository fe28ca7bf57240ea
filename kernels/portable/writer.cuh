#pragma once

#include "kernels/common/epilogue.cuh"
#include "kernels/portable/step.cuh"

namespace heddle::kernel::portable {

/// `lane` is a place in the warp's first block.
template <Config C>
Anchor<C.swap> anchor_of(const Work& work, Cell warp, Cell lane) {
  return {work, warp.row + lane.row, warp.column + lane.column};
}

/// `cell` further on, in the warp's block `down` and `across`.
template <Config C>
Position step(const Anchor<C.swap>& anchor, u32 down, u32 across, Cell cell) {
  return anchor.step(down * C.instruction.rows + cell.row,
                     across * C.instruction.columns + cell.column);
}

/// One lane's sums in a row of its warp's blocks, as the epilogue sees them.
template <Config C, class Mma>
struct Fragment {
  using Tile = WarpTile<C, Mma>;
  static constexpr u32 kPerBlock = Tile::kPerBlock;
  static constexpr bool kSwap = C.swap;
  static constexpr Granule kGranule = C.granule();
  const typename Tile::Sums& sums;
  const Anchor<C.swap>& anchor;
  u32 down;

  static constexpr u32 row_of(u32 lane, u32 i) { return Mma::cell_of(lane, i % kPerBlock).row; }
  [[nodiscard]] auto sum(u32 i, u32 half) const {
    const u32 row = half % C.halves * Tile::kDown + down;
    return sums.blocks[row * Tile::kAcross + i / kPerBlock][i % kPerBlock];
  }
  [[nodiscard]] Position position(u32 i) const {
    return step<C>(anchor, down, i / kPerBlock, Mma::cell_of(0, i % kPerBlock));
  }
};

/// Takes a warp's sums through the epilogue, and stores them straight from registers.
template <Config C, class Mma, class Epilogue>
void write(const typename WarpTile<C, Mma>::Sums& sums, Cell corner, const Work& work, Tensor d,
           const Epilogue& epilogue) {
  using Tile = WarpTile<C, Mma>;
  using Output = typename Epilogue::Output;
  const auto anchor = anchor_of<C>(work, corner, Mma::cell_of(lane_index(), 0));
  // Saying so lets the compiler fold the offsets along a line.
  if constexpr (C.store_run > 1) (C.swap ? d.row_stride : d.column_stride) = 1;
  constexpr u32 kPerRow = Tile::kAcross * Tile::kPerBlock;
  constexpr u32 kAtOnce = C.blocks_at_once() * Tile::kPerBlock;
#pragma unroll
  for (u32 i = 0; i < Tile::kDown * kPerRow; i += kAtOnce) {
    const u32 down = i / kPerRow;
    const u32 first = i % kPerRow;
    const Fragment<C, Mma> fragment{sums, anchor, down};
    const auto finished = epilogue.template finish<kAtOnce>(fragment, first);
    if constexpr (C.store_run < 8) {
      store_runs<Output, C.store_run>(finished, d, fragment, first);
    } else {
      const auto gathered = anchor_of<C>(work, corner, Mma::gathered_cell(lane_index(), 0));
#pragma unroll
      for (u32 half = 0; half < 2; ++half) {
        store<Output>(
            Mma::gather_row(narrow<Output>(finished), half), d,
            step<C>(gathered, down, first / Tile::kPerBlock, Mma::gathered_cell(0, half)));
      }
    }
  }
}

}  // namespace heddle::kernel::portable
