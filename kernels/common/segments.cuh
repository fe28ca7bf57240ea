#pragma once

// One block turns the caller's ends into the table that a grouped GEMM's scheduler reads.

#include "kernels/abi/groups.hpp"
#include "kernels/arch/arch.cuh"

namespace heddle::kernel {

using namespace abi;

/// Each group starts a new row of tiles, and a new band, since it shares no B with the others. The
/// host has allowed for the most, so the last are empty.
inline void cut_into_tiles(const SegmentArguments& arguments) {
  const u32 side = arguments.tile_rows;
  u32 first = 0;
  arguments.ends.for_each([&](Segment rows) {
    const u32 tiles = ceil_div(rows.size, side);
    for (u32 i = thread_index(); i < tiles; i += kSegmentThreads) {
      const u32 band = ceil_div(tiles, ceil_div(tiles, arguments.band));
      const u32 top = i / band * band;
      arguments.table[first + i] = {
          rows.group, rows.begin + i * side, min(side, rows.size - i * side),
          rows.blank, first + top,           min(band, tiles - top)};
    }
    first += tiles;
  });
  for (u32 i = first + thread_index(); i < arguments.entries; i += kSegmentThreads)
    arguments.table[i] = {.band_first = i};
}

inline void list_segments(const SegmentArguments& arguments) {
  wait_for_previous_kernel();
  if (arguments.tile_rows != 0) {
    cut_into_tiles(arguments);
  } else if (thread_index() == 0) {
    arguments.ends.for_each([&](Segment k) {
      if (!k.blank) arguments.table[k.group] = k;
    });
  }
}

}  // namespace heddle::kernel
