#pragma once

#include "kernels/abi/schedule.hpp"

namespace heddle::kernel {

using namespace abi;

/// A range of rows, columns or k.
struct Range {
  u32 begin;
  u32 size;
};

/// One block's next tile of D, clipped to the matrix. It is empty for a block whose cluster hangs
/// over the edge: such a block still loads its share for its peers.
struct Work {
  u32 batch;
  Range rows;
  Range columns;
  Range k;
};

/// The hardware deals blocks to its dies in turn, and each die has its own L2. This renumbers them
/// so that each die's are neighbours. Only speed depends on it.
constexpr u32 place_by_die(u32 block, u32 blocks, u32 dies) {
  if (dies == 1) return block;
  const u32 die = block % dies;
  return die * (blocks / dies) + min(die, blocks % dies) + block / dies;
}

/// Deals tiles to the clusters of a persistent grid, in turn. Each role of a block runs its own
/// copy and sees the same sequence, so no index passes between warps.
class Scheduler {
 public:
  constexpr Scheduler(const Schedule& schedule, TileShape tile, u32 block, u32 blocks)
      : schedule_(schedule),
        tile_(tile),
        rank_(block % tile.cluster_size()),
        clusters_(blocks / tile.cluster_size()) {
    skip(block / tile.cluster_size());
  }

  [[nodiscard]] constexpr bool done() const { return batch_ >= schedule_.batch; }
  constexpr void next() { skip(clusters_); }

  [[nodiscard]] constexpr Work work() const {
    const TileIndex cluster = schedule_.walk.at(index_);
    const u32 row = cluster.row * tile_.cluster_m + rank_ % tile_.cluster_m;
    const u32 column = cluster.column * tile_.cluster_n + rank_ / tile_.cluster_m;
    return {batch_,
            clip(row, tile_.m, schedule_.m),
            clip(column, tile_.n, schedule_.n),
            {0, schedule_.k}};
  }

 private:
  // The batch is counted apart from the tile, so that 32 bits hold each and divisions stay cheap.
  constexpr void skip(u32 tiles) {
    index_ += tiles;
    if (index_ < schedule_.walk.size()) return;
    batch_ += index_ / schedule_.walk.size();
    index_ %= schedule_.walk.size();
  }

  // Even an empty range begins on a tile's edge: TMA faults on an unaligned coordinate.
  static constexpr Range clip(u32 index, u32 extent, u32 limit) {
    const u32 begin = index * extent;
    return {begin, min(extent, limit - min(begin, limit))};
  }

  const Schedule& schedule_;
  TileShape tile_;
  u32 rank_;
  u32 clusters_;
  u32 batch_ = 0;
  u32 index_ = 0;
};

}  // namespace heddle::kernel
