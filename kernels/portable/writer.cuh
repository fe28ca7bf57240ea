#pragma once

#include "kernels/common/epilogue.cuh"
#include "kernels/portable/step.cuh"

namespace heddle::kernel::portable {

/// Finds a lane's elements of D by constant steps from its first. Counted from the tile's corner,
/// each would keep a register all through the main loop.
template <Config C>
class Anchor {
 public:
  Anchor(const Work& work, Cell warp, Cell lane) {
    const Cell first = in_d({warp.row + lane.row, warp.column + lane.column});
    first_ = locate(work, first.row, first.column);
    rows_left_ = static_cast<int>(work.rows.size - first.row);
    columns_left_ = static_cast<int>(work.columns.size - first.column);
  }

  /// `cell` further on, in the warp's block `down` and `across`.
  [[nodiscard]] Position step(u32 down, u32 across, Cell cell) const {
    const auto [row, column] =
        in_d({down * C.instruction.rows + cell.row, across * C.instruction.columns + cell.column});
    return {first_.batch, first_.row + row, first_.column + column,
            static_cast<int>(row) < rows_left_ && static_cast<int>(column) < columns_left_};
  }

 private:
  static Cell in_d(Cell cell) { return C.swap ? Cell{cell.column, cell.row} : cell; }

  Position first_;
  int rows_left_;
  int columns_left_;
};

/// One lane's sums in a row of its warp's blocks, as the epilogue sees them.
template <Config C, class Mma>
struct Fragment {
  static constexpr u32 kPerBlock = WarpTile<C, Mma>::kPerBlock;
  const typename WarpTile<C, Mma>::Sums& sums;
  const Anchor<C>& anchor;
  u32 down;

  [[nodiscard]] auto sum(u32 i) const {
    return sums.blocks[down * WarpTile<C, Mma>::kAcross + i / kPerBlock][i % kPerBlock];
  }
  [[nodiscard]] Position position(u32 i) const {
    return anchor.step(down, i / kPerBlock, Mma::cell_of(0, i % kPerBlock));
  }
};

/// Takes a warp's sums through the epilogue, and stores them straight from registers.
template <Config C, class Mma, class Epilogue>
void write(const typename WarpTile<C, Mma>::Sums& sums, Cell corner, const Work& work,
           const EpilogueArguments& arguments) {
  using Tile = WarpTile<C, Mma>;
  using Output = typename Epilogue::Output;
  const Anchor<C> anchor{work, corner, Mma::cell_of(lane_index(), 0)};
  Tensor d = arguments.d;
  // Saying so lets the compiler fold the offsets along a line.
  if constexpr (C.store_run > 1) (C.swap ? d.row_stride : d.column_stride) = 1;
  constexpr u32 kPerRow = Tile::kAcross * Tile::kPerBlock;
  constexpr u32 kAtOnce = min(kPerRow, 16U);  // More would not leave registers for their addresses.
#pragma unroll
  for (u32 i = 0; i < Tile::kDown * kPerRow; i += kAtOnce) {
    const u32 down = i / kPerRow;
    const u32 first = i % kPerRow;
    const Fragment<C, Mma> fragment{sums, anchor, down};
    Pack<typename Epilogue::Value, kAtOnce> finished;
    evaluate<Epilogue>(finished.values, arguments, fragment, first);
    if constexpr (C.store_run < 8) {
      store_runs<Output, C.store_run>(finished.values, d, fragment, first);
    } else {
      const Anchor<C> gathered{work, corner, Mma::gathered_cell(lane_index(), 0)};
#pragma unroll
      for (u32 half = 0; half < 2; ++half) {
        store<Output>(Mma::gather_row(narrow<Output>(finished), half), d,
                      gathered.step(down, first / Tile::kPerBlock, Mma::gathered_cell(0, half)));
      }
    }
  }
}

}  // namespace heddle::kernel::portable
