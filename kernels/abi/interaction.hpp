#pragma once

#include "kernels/abi/portable.hpp"

namespace heddle::abi::interaction {

/// A sample's packed row, which is the forward's output and the backward's upstream gradient:
/// feature 0, then the pairs, then zeros.
struct Packing {
  u32 features;
  u32 dim;
  u32 width;
  bool upper;
  bool diagonal;

  [[nodiscard]] constexpr u32 pairs() const {
    return features * (diagonal ? features + 1 : features - 1) / 2;
  }
  [[nodiscard]] constexpr bool has(u32 high, u32 low) const {
    return high < features && (diagonal ? low <= high : low < high);
  }
  [[nodiscard]] constexpr u32 column_of(u32 high, u32 low) const {
    const u32 absent = diagonal ? 0 : 1;
    return dim + (upper ? low * (2 * (features - absent) - low - 1) / 2 + high - absent
                        : high * (high + 1 - 2 * absent) / 2 + low);
  }
  constexpr bool operator==(const Packing&) const = default;
};

/// Of a part of one sample's result: features by features in the forward, and features by dim in
/// the backward.
struct Extent {
  u32 rows;
  u32 columns;
  constexpr bool operator==(const Extent&) const = default;
};

/// Everything that a kernel is specialised on but its type, and the layout of shared memory that
/// follows: one or two panels of X, then the packed row.
struct Config {
  Packing packing;
  bool backward;
  portable::Instruction instruction;
  u32 element_bytes;
  Extent tile;   // A block's.
  Extent patch;  // A warp's, of which it takes one after another.
  u32 depth;     // Of a panel: along dim in the forward, and along the features in the backward.
  u32 warps;
  u32 piece_bytes;  // What a thread loads of X at once.
  bool contiguous;  // Whether the elements of X's features follow one another.
  bool staged;      // Whether the packed row passes through shared memory.
  u32 store_run;    // Elements of grad that a lane stores at once.

  static constexpr u32 kVectorBytes = 16;
  static constexpr u32 kMostThreads = 512;  // So that each may have 128 registers.

  [[nodiscard]] constexpr u32 threads() const { return warps * instruction.lanes; }
  [[nodiscard]] constexpr u32 step() const { return instruction.depth_bytes / element_bytes; }
  /// The length of each sum.
  [[nodiscard]] constexpr u32 k() const { return backward ? packing.features : packing.dim; }

  [[nodiscard]] constexpr u32 tiles_down() const { return ceil_div(packing.features, tile.rows); }
  /// Of a sample. The forward needs only those on and below the diagonal.
  [[nodiscard]] constexpr u32 tiles() const {
    return backward ? tiles_down() * ceil_div(packing.dim, tile.columns)
                    : tiles_down() * (tiles_down() + 1) / 2;
  }
  /// Whether a tile is the forward's only one, and so needs one panel and half of its patches.
  [[nodiscard]] constexpr bool symmetric() const { return !backward && tiles() == 1; }
  [[nodiscard]] constexpr u32 patches() const {
    const u32 down = tile.rows / patch.rows;
    return symmetric() ? down * (down + 1) / 2 : down * (tile.columns / patch.columns);
  }

  /// Features by dim, as X is.
  [[nodiscard]] constexpr Extent panel() const {
    return backward ? Extent{depth, tile.columns} : Extent{tile.rows, depth};
  }
  /// An odd number of vectors, so that the same vector of eight rows lies in different banks.
  [[nodiscard]] constexpr u32 pitch() const {
    return round_up(panel().columns * element_bytes, 2 * kVectorBytes) + kVectorBytes;
  }
  [[nodiscard]] constexpr u32 panel_bytes() const { return panel().rows * pitch(); }
  [[nodiscard]] constexpr u32 row_offset() const {
    return (backward || symmetric() ? 1 : 2) * panel_bytes();
  }
  /// The backward does not read the padding.
  [[nodiscard]] constexpr u32 row_length() const {
    return backward ? packing.dim + packing.pairs() : packing.width;
  }
  [[nodiscard]] constexpr u32 shared_bytes() const {
    return row_offset() + (staged ? row_length() * element_bytes + kVectorBytes : 0);
  }
  constexpr bool operator==(const Config&) const = default;
};

/// X or its gradient. Each tensor is a batch of samples.
struct Features {
  Tensor first;
  Tensor rest;
};

/// The rows of `packed` and `dense_grad` are samples.
struct Arguments {
  Features x;
  Tensor packed;
  Features grad;
  Tensor dense_grad;  // Null if it is not wanted.
  u32 batch;
  bool adds_dense_grad;
};

}  // namespace heddle::abi::interaction
