#pragma once

#include "kernels/common/epilogue.cuh"
#include "kernels/portable/step.cuh"

namespace heddle::kernel::portable {

/// One lane's sums in a row of its warp's blocks, as the epilogue sees them.
template <Config C, class Mma>
struct Fragment {
  using Tile = WarpTile<C, Mma>;
  const typename Tile::Sums& sums;
  const Tile& tile;
  const Work& work;
  u32 down;

  [[nodiscard]] auto sum(u32 i) const {
    return sums[down][i / Tile::kPerBlock][i % Tile::kPerBlock];
  }
  [[nodiscard]] Position position(u32 i) const {
    const auto [row, column] = tile.cell_of(down, i);
    return C.swap ? locate(work, column, row) : locate(work, row, column);
  }
};

/// Takes a warp's sums through the epilogue, and stores them straight from registers.
template <Config C, class Mma, class Epilogue>
void write(const typename WarpTile<C, Mma>::Sums& sums, const WarpTile<C, Mma>& tile,
           const Work& work, const EpilogueArguments& arguments) {
  using Tile = WarpTile<C, Mma>;
  Tensor d = arguments.d;
  // Saying so lets the compiler fold the offsets along a line.
  if constexpr (C.store_run > 1) (C.swap ? d.row_stride : d.column_stride) = 1;
#pragma unroll
  for (u32 down = 0; down < Tile::kDown; ++down) {
    const Fragment<C, Mma> fragment{sums, tile, work, down};
    typename Epilogue::Value values[Tile::kAcross * Tile::kPerBlock];
    evaluate<Epilogue>(values, arguments, fragment, 0);
    store_runs<typename Epilogue::Output, C.store_run>(values, d, fragment, 0);
  }
}

}  // namespace heddle::kernel::portable
