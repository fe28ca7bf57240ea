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
    return tile.position(work, down, i / Tile::kPerBlock, Mma::cell_of(lane_index(), i % Tile::kPerBlock));
  }
};

/// For mma.sync and 16-bit results: lanes gather runs of eight from two blocks at a time.
template <class Output, Config C, class Mma, u32 Count>
void store_gathered(const float (&values)[Count], const Tensor& d, const Fragment<C, Mma>& fragment) {
#pragma unroll
  for (u32 first = 0; first < Count; first += 16) {
    Pack<float, 16> blocks;
#pragma unroll
    for (u32 i = 0; i < 16; ++i) blocks.values[i] = values[first + i];
#pragma unroll
    for (u32 half = 0; half < 2; ++half) {
      store<Output>(Mma::gather_row(narrow<Output>(blocks), half), d,
                    fragment.tile.position(fragment.work, fragment.down, first / 8,
                                           Mma::gathered_cell(lane_index(), half)));
    }
  }
}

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
    if constexpr (C.store_run == 8) {
      store_gathered<typename Epilogue::Output>(values, d, fragment);
    } else {
      store_runs<typename Epilogue::Output, C.store_run>(values, d, fragment, 0);
    }
  }
}

}  // namespace heddle::kernel::portable
