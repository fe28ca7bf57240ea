#pragma once

// The dot interaction: X times its own transpose, of which one triangle is kept. A block loads a
// sample, multiplies it, packs the result and stores that. Nothing is pipelined: an SM holds many
// small blocks, and most of them are waiting for memory at any time.

#include "kernels/common/arithmetic.cuh"
#include "kernels/interaction/memory.cuh"

namespace heddle::kernel::interaction {

/// Counts along the rows of a square's lower triangle, the diagonal included.
inline Cell in_triangle(u32 index) {
  u32 row = 0;
  while (index > row) index -= ++row;
  return {row, index};
}

/// A warp's square of dot products.
template <Config C, class Mma, class Output>
class Dots {
 public:
  /// Where the square starts in its tile.
  explicit Dots(Cell corner) : corner_(corner) {}

  void multiply(Panel<C> rows, Panel<C> columns) {
    constexpr u32 kStep = C.step();
    const Place left = Mma::template first_read<Side::left>(lane_index(), true);
    const Place right = Mma::template first_read<Side::right>(lane_index(), true);
#pragma unroll 4
    for (u32 k = 0; k < C.depth; k += kStep) {
      Words rights[kAcross];
#pragma unroll
      for (u32 across = 0; across < kAcross; ++across)
        rights[across] = read(columns, {corner_.column + right.i, right.k}, across * kColumns, k);
#pragma unroll
      for (u32 down = 0; down < kDown; ++down) {
        if (!is_needed(down, 0)) continue;
        const Words lefts = read(rows, {corner_.row + left.i, left.k}, down * kRows, k);
#pragma unroll
        for (u32 across = 0; across < kAcross; ++across) {
          if (is_needed(down, across)) Mma::multiply(sums_[down][across], lefts, rights[across]);
        }
      }
    }
  }

  /// `tile` is where that starts in the sample's square.
  void store(const PackedRow<C>& out, Cell tile) const {
    constexpr Packing kPacking = C.packing;
#pragma unroll
    for (u32 i = 0; i < kDown * kAcross * kPerBlock; ++i) {
      const u32 down = i / kPerBlock / kAcross;
      const u32 across = i / kPerBlock % kAcross;
      const Cell cell = Mma::cell_of(lane_index(), i % kPerBlock);
      const u32 high = tile.row + corner_.row + down * kRows + cell.row;
      const u32 low = tile.column + corner_.column + across * kColumns + cell.column;
      if (!is_needed(down, across) || !kPacking.has(high, low)) continue;
      out[kPacking.column_of(high, low)] =
          bit_cast<Element<C>>(narrow<Output>(Pack<f32, 1>{sums_[down][across][i % kPerBlock]}));
    }
  }

 private:
  static constexpr u32 kRows = C.instruction.rows;
  static constexpr u32 kColumns = C.instruction.columns;
  static constexpr u32 kDown = C.patch.rows / kRows;
  static constexpr u32 kAcross = C.patch.columns / kColumns;
  static constexpr u32 kPerBlock = C.instruction.sums_per_lane();
  static constexpr bool kIsAll = C.symmetric() && C.patches() == 1;

  /// Where the square is the whole sample's, its blocks with no pair are left out.
  static constexpr bool is_needed(u32 down, u32 across) {
    constexpr Packing kPacking = C.packing;
    const u32 last = min((down + 1) * kRows, kPacking.features) - 1;
    return !kIsAll || (down * kRows <= last && kPacking.has(last, across * kColumns));
  }

  static Words read(Panel<C> panel, Cell lane, u32 down, u32 k) {
    return Mma::template read<true>([&](u32 below) { return panel.at(lane, down + below, k); });
  }

  Cell corner_;
  f32 sums_[kDown][kAcross][kPerBlock]{};
};

template <Config C>
Cell patch_corner(u32 patch) {
  constexpr u32 kSide = C.patch.rows;
  constexpr u32 kAcross = C.tile.columns / kSide;
  constexpr bool kSymmetric = C.symmetric();
  if (kAcross == 1) return {0, 0};
  const Cell cell = kSymmetric ? in_triangle(patch) : Cell{patch / kAcross, patch % kAcross};
  return {cell.row * kSide, cell.column * kSide};
}

/// All of the packed row but the pairs.
template <Config C>
void store_ends(const Sample<C, C.contiguous>& x, const PackedRow<C>& out) {
  for_each_column<C, 0, C.packing.dim>([&](u32 column) { out[column] = *x.at(0, column); });
  for_each_column<C, C.packing.dim + C.packing.pairs(), C.packing.width>(
      [&](u32 column) { out[column] = 0; });
}

template <Config C, class Mma, class Input, class Output>
void forward(const Arguments& arguments) {
  constexpr bool kSymmetric = C.symmetric();
  const Panel<C> rows{0};
  const Panel<C> columns{kSymmetric ? 0 : 1};
  const u32 warp = warp_index();
  for_each_tile<C>(arguments.batch, [&](u32 sample, u32 index) {
    const Sample<C, C.contiguous> x{arguments.x, sample};
    const PackedRow<C> out{arguments.packed, sample};
    const Cell place = in_triangle(index);
    const Cell tile{place.row * C.tile.rows, place.column * C.tile.columns};
    const auto load = [&](u32 k) {
      sync_block();  // The last reads of shared memory, before it is written again.
      rows.load(x, {tile.row, k});
      if (!kSymmetric) columns.load(x, {tile.column, k});
      if (index == 0 && k == 0) store_ends(x, out);
      await_copies_in();
    };

    load(0);
    for_each_patch<C>(warp, [&](u32 patch) {
      Dots<C, Mma, Output> dots{patch_corner<C>(patch)};
#pragma unroll 1
      for (u32 k = 0; k < C.packing.dim; k += C.depth) {
        if (k > 0) load(k);
        dots.multiply(rows, columns);
      }
      dots.store(out, tile);
    });
    out.flush();
  });
}

}  // namespace heddle::kernel::interaction
