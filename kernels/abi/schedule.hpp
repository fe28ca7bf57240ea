#pragma once

#include "kernels/abi/base.hpp"
#include "kernels/abi/divisor.hpp"
#include "kernels/abi/groups.hpp"
#include "kernels/abi/split.hpp"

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
  [[nodiscard]] constexpr u32 breadth() const { return bands_of_rows ? rows : columns; }
  [[nodiscard]] constexpr u32 length() const { return bands_of_rows ? columns : rows; }
  [[nodiscard]] constexpr u32 last_band() const { return (breadth() - 1) % band + 1; }
};

/// An order, made ready to be followed.
class TileWalk {
 public:
  TileWalk() = default;
  explicit constexpr TileWalk(const TileOrder& order)
      : order_(order),
        per_band_(order.band * order.length()),
        band_(order.band),
        last_band_(order.last_band()) {}

  [[nodiscard]] constexpr u32 size() const { return order_.size(); }
  [[nodiscard]] constexpr u32 columns() const { return order_.columns; }

  [[nodiscard]] constexpr TileIndex at(u32 index) const {
    const u32 number = per_band_.quotient(index);
    const u32 within = index - number * per_band_.value();
    const u32 first = number * order_.band;
    const Divisor width = first + order_.band < order_.breadth() ? band_ : last_band_;
    const u32 line = width.quotient(within);
    const u32 across = first + within - line * width.value();
    const u32 along = number % 2 == 0 ? line : order_.length() - 1 - line;
    return order_.bands_of_rows ? TileIndex{across, along} : TileIndex{along, across};
  }

 private:
  TileOrder order_;
  Divisor per_band_;
  Divisor band_;
  Divisor last_band_;
};

/// How a launch with signals follows its walk: from the `first` tile around to the one before it,
/// and through the whole batch at each tile, so that chunks finish in order.
struct Rotation {
  u32 first = 0;
  Divisor batch{1};
};

/// All the work of a launch, in the user's coordinates.
struct Schedule {
  u32 m;
  u32 n;
  u32 k;  // Of the mean group, if k has groups. 0 when A and B must not be read.
  u32 batch;
  TileWalk walk;  // Over the tiles of whole clusters.
  Split split;
  bool lets_next_start;   // Before this launch has ended,
  bool next_runs_beside;  // and as soon as it can.
};

/// A block's tile, and how many of them make up its cluster's. A cluster that splits k has that
/// many blocks for each way.
struct TileShape {
  u32 m;
  u32 n;
  u32 cluster_m;
  u32 cluster_n;
  u32 k = 1;  // Of one step.
  Sharing sharing{};
  Grouping grouping = Grouping::none;

  [[nodiscard]] constexpr u32 cluster_size() const { return cluster_m * cluster_n; }
};

}  // namespace heddle::abi
