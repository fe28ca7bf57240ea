#pragma once

#include "kernels/abi/base.hpp"
#include "kernels/abi/divisor.hpp"

namespace heddle::abi {

inline constexpr u32 kMaxClusterBlocks = 8;

/// Where the parts of a tile's k can be computed. A kernel has code only for these.
struct Sharing {
  bool in_grid;     // By any blocks, which meet in scratch memory.
  bool in_cluster;  // By the blocks of a cluster, which meet in shared memory.
  bool serial;      // By one block, in turn.

  [[nodiscard]] constexpr bool any() const { return in_grid || in_cluster || serial; }
  constexpr bool operator==(const Sharing&) const = default;
};

/// How k is cut, in steps of a tile's depth. The steps of the first `tiles` tiles, laid end to end,
/// are cut into runs, which are dealt out before the other tiles. For split k a tile is a whole
/// number of runs, and for stream-k it need not be. Each run or tile may be cut again, into `ways`
/// for the blocks of a cluster or for one block's turns.
struct Split {
  u32 tiles = 0;
  u32 runs = 0;
  Divisor tile_steps{1};
  Divisor run_steps{1};
  Divisor abreast{1};  // Tiles whose runs are dealt in turn, so that neighbours load the same k.
  u32 stride = 0;      // Runs from one of those to the next.
  Divisor ways{1};
  u32 way_steps = 0;

  [[nodiscard]] constexpr u32 run_dealt(u32 turn) const {
    const u32 lap = abreast.quotient(turn);
    return (turn - lap * abreast.value()) * stride + lap;
  }
  /// Places for partial sums. Tile t uses those from t plus the number of its first run.
  [[nodiscard]] constexpr u32 slots() const { return tiles + runs; }
};

/// Where blocks meet. A slot has a block's sums, and a counter for each of its warps.
struct Partials {
  void* sums;
  u32* counters;  // Zero before and after every launch.
};

}  // namespace heddle::abi
