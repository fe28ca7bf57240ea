#pragma once

#include "kernels/abi/base.hpp"

namespace heddle::abi {

/// What a grouped GEMM cuts. Group i takes matrix i of each tensor that has a batch.
enum class Grouping : u8 { none, rows, k };

/// A group's range of rows or of k, or a piece of that.
struct Segment {
  u32 group;
  u32 begin;
  u32 size;
  bool blank;  // It follows the last group, so its results are zeros.
  // For a row of tiles: the band of its group's rows of tiles that it lies in.
  u32 band_first = 0;
  u32 band_rows = 1;
};

/// The caller's ends, of which there is at least one.
struct GroupEnds {
  const int* ends;
  i64 stride;
  u32 count;
  u32 extent;  // m or k.

  /// Gives each group, clamped so that they follow one another, and then the blank rest.
  constexpr void for_each(auto visit) const {
    u32 begin = 0;
    for (u32 group = 0; group < count; ++group) {
      const u32 end = min(max(static_cast<u32>(max(ends[group * stride], 0)), begin), extent);
      visit(Segment{group, begin, end - begin, false});
      begin = end;
    }
    visit(Segment{count - 1, begin, extent - begin, true});
  }
};

/// What a GEMM kernel's scheduler knows of the groups.
struct Segments {
  const Segment* table;  // For each row of clusters' tiles, or else for each group of k.
  u64 step_share;        // Of the schedule's k in one step, in 2^-32, rounded up.
};

inline constexpr u32 kSegmentThreads = 128;

struct SegmentArguments {
  GroupEnds ends;
  Segment* table;
  u32 entries;
  u32 tile_rows;  // 0 for groups of k.
  u32 band;       // The most rows of tiles.
};

}  // namespace heddle::abi
