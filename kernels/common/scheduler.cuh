#pragma once

#include "kernels/abi/schedule.hpp"

namespace heddle::kernel {

using namespace abi;

/// A range of rows, columns or k.
struct Range {
  u32 begin;
  u32 size;
};

/// One of the parts of a sum, which are added in the order of their indices.
struct Part {
  u32 index = 0;
  u32 count = 1;

  [[nodiscard]] constexpr bool last() const { return index + 1 == count; }
};

/// One block's next tile of D and range of k, clipped to the matrix. It is empty for a block whose
/// cluster hangs over the edge: such a block still loads its share for its peers.
struct Work {
  u32 batch;  // Or group.
  Range rows;
  Range columns;
  Range k;
  Part way;  // Among the cluster's blocks, or this block's turns.
  Part run;  // Among the grid's clusters, whose sums go to the slots from `first_slot` on.
  u32 first_slot;
  bool blank;  // Whether its results are zeros, whatever the epilogue.
};

/// The hardware deals blocks to its dies in turn, and each die has its own L2. This renumbers them
/// so that each die's are neighbours. Only speed depends on it.
constexpr u32 place_by_die(u32 block, u32 blocks, u32 dies) {
  if (dies == 1) return block;
  const u32 die = block % dies;
  return die * (blocks / dies) + min(die, blocks % dies) + block / dies;
}

/// Deals runs, and then whole tiles, to the clusters of a grid in turn. Each role of a block runs
/// its own copy and sees the same sequence, so no index passes between warps.
class Scheduler {
 public:
  constexpr Scheduler(const Schedule& schedule, TileShape tile, u32 block, u32 blocks,
                      const Rotation* rotation = nullptr, const Segments* segments = nullptr)
      : schedule_(schedule),
        tile_(tile),
        rank_(block % tile.cluster_size()),
        rotation_(rotation),
        segments_(segments) {
    u32 cluster = block / tile.cluster_size();
    clusters_ = blocks / tile.cluster_size();
    if (tile.sharing.in_cluster) {
      way_ = split().ways.remainder(cluster);
      cluster = split().ways.quotient(cluster);
      clusters_ = split().ways.quotient(clusters_);
    }
    enter(cluster);
  }

  [[nodiscard]] constexpr bool done() const { return batch_ >= schedule_.batch; }

  constexpr void next() {
    if (tile_.sharing.serial) {
      if (++way_ < split().ways.value()) return;
      way_ = 0;
    }
    if (!in_run()) {
      skip(clusters_);
    } else if (step_ = piece_end(); step_ < run_end()) {
      skip(1);
    } else {
      enter(turn_ + clusters_);
    }
  }

  /// With groups, it reads what the previous kernel wrote.
  [[nodiscard]] constexpr Work work() const {
    const auto [batch, index] = place();
    const TileIndex cluster =
        tile_.grouping == Grouping::rows ? in_group(index) : schedule_.walk.at(index);
    const u32 row = cluster.row * tile_.cluster_m + rank_ % tile_.cluster_m;
    const u32 column = cluster.column * tile_.cluster_n + rank_ / tile_.cluster_m;
    Work work{batch,
              clip(row * tile_.m, tile_.m, schedule_.m),
              clip(column * tile_.n, tile_.n, schedule_.n),
              {0, schedule_.k}};
    if (in_run()) narrow_to_run(work);
    if (tile_.sharing.in_cluster || tile_.sharing.serial) {
      const u32 length = split().way_steps * tile_.k;
      work.k = clip(work.k.begin + way_ * length, length, schedule_.k);
      work.way = {way_, split().ways.value()};
    }
    if (tile_.grouping == Grouping::rows) take_rows(work, segments_->table[cluster.row]);
    if (tile_.grouping == Grouping::k) take_k(work, segments_->table[batch]);
    return work;
  }

 private:
  struct Place {
    u32 batch;
    u32 index;  // In the walk.
  };

  [[nodiscard]] constexpr const Split& split() const { return schedule_.split; }
  [[nodiscard]] constexpr Place place() const {
    if (rotation_ == nullptr) return {batch_, index_};
    const u32 size = schedule_.walk.size();
    const u32 number = batch_ * size + index_;
    const u32 step = rotation_->batch.quotient(number);
    const u32 index = rotation_->first + step;
    return {number - step * schedule_.batch, index < size ? index : index - size};
  }
  [[nodiscard]] constexpr bool in_run() const {
    return tile_.sharing.in_grid && turn_ < split().runs;
  }
  [[nodiscard]] constexpr u32 run() const { return split().run_dealt(turn_); }
  [[nodiscard]] constexpr u32 run_tile() const { return split().tile_steps.quotient(step_); }
  [[nodiscard]] constexpr u32 run_end() const {
    return min((run() + 1) * split().run_steps.value(), split().tiles * split().tile_steps.value());
  }
  /// A piece is as much of a run as lies in one tile.
  [[nodiscard]] constexpr u32 piece_end() const {
    return min(run_end(), (run_tile() + 1) * split().tile_steps.value());
  }

  constexpr void narrow_to_run(Work& work) const {
    const u32 tile_begin = run_tile() * split().tile_steps.value();
    const u32 first = split().run_steps.quotient(tile_begin);
    const u32 last = split().run_steps.quotient(tile_begin + split().tile_steps.value() - 1);
    work.k = clip((step_ - tile_begin) * tile_.k, (piece_end() - step_) * tile_.k, schedule_.k);
    work.run = {run() - first, last - first + 1};
    work.first_slot = (run_tile() + first) * tile_.cluster_size() + rank_ * work.run.count;
  }

  [[nodiscard]] constexpr TileIndex in_group(u32 index) const {
    const u32 columns = schedule_.walk.columns();
    const Segment& near = segments_->table[index / columns];
    const u32 within = index - near.band_first * columns;
    return {near.band_first + within % near.band_rows, within / near.band_rows};
  }

  constexpr void take_rows(Work& work, Segment rows) const {
    work.batch = rows.group;
    work.rows =
        clip(rows.begin + rank_ % tile_.cluster_m * tile_.m, tile_.m, rows.begin + rows.size);
    work.blank = rows.blank;
    if (rows.blank || rows.size == 0) work.k.size = 0;
  }

  /// The work has a share of the mean group's steps, and takes that share of its own group's.
  constexpr void take_k(Work& work, Segment k) const {
    const u32 steps = ceil_div(k.size, tile_.k);
    const auto stretched = [&](u32 place) {
      const u64 step = ceil_div(place, tile_.k) * segments_->step_share * steps >> 32;
      return static_cast<u32>(min<u64>(step, steps)) * tile_.k;
    };
    const u32 begin = stretched(work.k.begin);
    const Range own = clip(begin, stretched(work.k.begin + work.k.size) - begin, k.size);
    work.k = {k.begin + min(begin, k.size), own.size};
  }

  /// Past the last run, the turns go on with the whole tiles.
  constexpr void enter(u32 turn) {
    turn_ = turn;
    batch_ = index_ = 0;
    if (in_run()) {
      step_ = run() * split().run_steps.value();
      skip(run_tile());
    } else {
      skip(tile_.sharing.in_grid ? split().tiles + turn - split().runs : turn);
    }
  }

  // The batch is counted apart from the tile, so that 32 bits hold each and divisions stay cheap.
  constexpr void skip(u32 tiles) {
    index_ += tiles;
    if (index_ < schedule_.walk.size()) return;
    const u32 matrices = schedule_.batch == 1 ? 1 : index_ / schedule_.walk.size();
    batch_ += matrices;
    index_ -= matrices * schedule_.walk.size();
  }

  static constexpr Range clip(u32 begin, u32 size, u32 limit) {
    return {begin, min(size, limit - min(begin, limit))};
  }

  const Schedule& schedule_;
  TileShape tile_;
  u32 rank_;
  const Rotation* rotation_;
  const Segments* segments_;
  u32 clusters_ = 0;
  u32 way_ = 0;
  u32 turn_ = 0;
  u32 step_ = 0;  // Among the steps that are cut into runs.
  u32 batch_ = 0;
  u32 index_ = 0;
};

}  // namespace heddle::kernel
