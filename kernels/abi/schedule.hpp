#pragma once

#include "kernels/abi/base.hpp"

namespace heddle::abi {

struct TileIndex {
  u32 row;
  u32 column;
};

/// The order in which clusters take the tiles of one matrix. Tiles that run at the same time form a
/// near-square patch of one band, so they share their operands in L2. Every other band is walked
/// backwards, to start on what the last one left there.
struct TileOrder {
  u32 rows;
  u32 columns;
  u32 band;  // Tiles across a band.
  bool bands_of_rows;

  [[nodiscard]] constexpr u32 size() const { return rows * columns; }

  [[nodiscard]] constexpr TileIndex at(u32 index) const {
    const u32 breadth = bands_of_rows ? rows : columns;
    const u32 length = bands_of_rows ? columns : rows;
    const u32 number = index / (band * length);
    const u32 within = index % (band * length);
    const u32 width = min(band, breadth - number * band);
    const u32 across = number * band + within % width;
    const u32 along = number % 2 == 0 ? within / width : length - 1 - within / width;
    return bands_of_rows ? TileIndex{across, along} : TileIndex{along, across};
  }
};

/// All the work of a launch, in the user's coordinates.
struct Schedule {
  u32 m;
  u32 n;
  u32 k;  // 0 when A and B must not be read.
  u32 batch;
  TileOrder order;  // Over the tiles of whole clusters.
};

/// A block's tile, and how many of them make up its cluster's.
struct TileShape {
  u32 m;
  u32 n;
  u32 cluster_m;
  u32 cluster_n;

  [[nodiscard]] constexpr u32 cluster_size() const { return cluster_m * cluster_n; }
};

}  // namespace heddle::abi
