#pragma once

// How tiles, and parts of their k, are dealt to blocks. Both kernels do that alike.

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/problem.hpp"
#include "kernels/abi/split.hpp"

namespace heddle::detail {

inline constexpr std::int64_t kMaxGrid = 1 << 22;  // HIP counts a grid's threads in 32 bits.

/// The knobs that say how k is cut.
struct Cut {
  abi::u32 split = 1;
  Parts parts = Parts::parallel;
  abi::u32 cluster_k = 1;

  [[nodiscard]] abi::Sharing sharing() const {
    return {parts == Parts::stream || (parts == Parts::parallel && split > cluster_k),
            cluster_k > 1, parts == Parts::serial};
  }
  auto operator<=>(const Cut&) const = default;
};

/// A problem, as one shape of tile divides it. Blocks that share an operand count as one.
struct Tiling {
  std::int64_t tiles;                   // Of the whole batch.
  std::int64_t room;                    // For so many at a time.
  std::int64_t room_in_large_clusters;  // Of more than two blocks. 0 where there are no clusters.
  abi::u32 depth;
  abi::u32 blocks;      // For each tile.
  abi::u32 warps;       // For each block.
  abi::u32 sums_bytes;  // Of each block.
};

/// The work of the busiest of some clusters.
struct Share {
  double pieces;  // Main loops, each of which ends in a store.
  double steps;
};

struct Deal {
  Cut cut;
  abi::Split split;
  std::int64_t tiles = 0;
  std::int64_t steps = 0;  // Of all of k.
  std::size_t partial_bytes = 0;
  std::size_t counter_bytes = 0;

  /// Runs and whole tiles: what a grid that is not persistent has clusters for.
  [[nodiscard]] std::int64_t items() const { return split.runs + tiles - split.tiles; }
  /// Whether a run can lie in two tiles.
  [[nodiscard]] bool straddles() const {
    return split.tile_steps.value() % split.run_steps.value() != 0;
  }
  [[nodiscard]] Share share_of(std::int64_t clusters) const;
  /// The most partial sums that one tile has in scratch.
  [[nodiscard]] double partials() const;
};

/// The cuts that agree with the request and are worth a try.
std::vector<Cut> cuts_for(const Request& request, const Tiling& tiling);

/// Empty if the cut is possible, with partial sums of at most `scratch_limit` bytes.
std::string_view why_not(Cut cut, const Request& request, const Tiling& tiling,
                         std::size_t scratch_limit);

Deal deal_for(Cut cut, const Request& request, const Tiling& tiling);

/// How many blocks may run at once, if the device has room for `fit`.
std::int64_t room_for(const Request& request, std::int64_t fit);

/// Empty if the request allows a grid with a block for each item.
std::string_view why_not_one_each(std::int64_t blocks, const Request& request);

}  // namespace heddle::detail
