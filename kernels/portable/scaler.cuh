#pragma once

// Block scales. The products of a span of k start from zero, and are then scaled and added to the
// sums, whatever the depth of a stage.

#include "kernels/portable/step.cuh"

namespace heddle::kernel::portable {

/// Of a row of A, or a column of one half of B, in the tile. It reads nothing outside the work.
template <Config C, bool OfB>
float scale_of(const Tables& tables, const Work& work, u32 half, u32 line, u32 k) {
  if constexpr (!by_span(OfB ? C.scaling.b : C.scaling.a)) return 1;
  const Range lines = OfB ? work.columns : work.rows;
  const Table& table = OfB ? tables.b[half] : tables.a;
  return line < lines.size ? *table.at(work.batch, lines.begin + line, k) : 0;
}

/// `corner` is where the warp's part starts in the tile.
template <Config C, class Mma, class Sums>
void add_scaled(Sums& sums, const Sums& products, const Tables& tables, const Work& work,
                Cell corner, u32 k) {
  using Tile = WarpTile<C, Mma>;
  const Cell own = Mma::cell_of(lane_index(), 0);
#pragma unroll
  for (u32 block = 0; block < C.halves * Tile::kDown * Tile::kAcross; ++block) {
    const u32 half = block / Tile::kAcross / Tile::kDown;
    const u32 top = block / Tile::kAcross % Tile::kDown * C.instruction.rows;
    const u32 left = block % Tile::kAcross * C.instruction.columns;
#pragma unroll
    for (u32 i = 0; i < Tile::kPerBlock; ++i) {
      const u32 row = corner.row + own.row + (top + Mma::cell_of(0, i).row);
      const u32 column = corner.column + own.column + (left + Mma::cell_of(0, i).column);
      const float factor = scale_of<C, C.swap>(tables, work, half, row, k) *
                           scale_of<C, !C.swap>(tables, work, half, column, k);
      float& sum = sums.blocks[block][i];
      sum = Lane<f32>::fused(products.blocks[block][i], factor, sum);
    }
  }
}

}  // namespace heddle::kernel::portable
