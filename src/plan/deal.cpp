#include "plan/deal.hpp"

#include <algorithm>
#include <bit>

namespace heddle::detail {
namespace {

using abi::ceil_div;
using abi::kMaxClusterBlocks;
using abi::u32;
using std::int64_t;

constexpr u32 kMaxSplit = 1024;
constexpr std::size_t kMaxPartialBytes = 56 << 20;
constexpr int64_t kMostStreamParts = 6;  // Of one tile, since one warp adds them all.
constexpr int64_t kInvariantUnit = 256;  // Along k: a multiple of every tile's depth.

int64_t steps_of(const Request& request, const Tiling& tiling) {
  return std::max<int64_t>(ceil_div(request.problem.mean_k(), tiling.depth), 1);
}

/// Enough parts that a single row keeps a large GPU's memory busy, but none of them short.
u32 invariant_split(const Problem& problem) {
  const int64_t wanted = 8192 / (problem.n() + 1);
  const int64_t possible = bytes_of(problem.a.type, problem.k()) / 4096;
  return std::bit_floor(static_cast<u32>(std::clamp<int64_t>(std::min(wanted, possible), 1, 8)));
}

/// The parts into which the last wave's tiles are best cut, counting a little for each.
u32 split_of_last_wave(const Tiling& tiling) {
  const auto waves = [&](int64_t split) {
    const int64_t runs = tiling.tiles % tiling.room * split;
    const auto parts = static_cast<double>(split);
    return static_cast<double>(ceil_div(runs, tiling.room)) / parts + 0.04 * parts;
  };
  return std::ranges::min({2, 3, 4, 5}, {}, waves);
}

/// Parts that fill the device better than whole tiles do.
std::vector<u32> splits_for(const Request& request, const Tiling& tiling) {
  if (request.pins.split != 0) return {static_cast<u32>(request.pins.split)};
  if (request.batch_invariant != 0) return {invariant_split(request.problem)};
  const int64_t most = std::min(tiling.room / tiling.tiles, int64_t{kMaxSplit});
  const int64_t in_clusters = std::min(tiling.room_in_large_clusters / tiling.tiles, most);
  std::vector<u32> splits{1};
  for (const int64_t split : std::initializer_list<int64_t>{2, 4, most / 2, in_clusters / 4 * 4,
                                                            in_clusters / 2 * 2, most}) {
    if (split > 1 && split <= std::min(most, steps_of(request, tiling) / 2))
      splits.push_back(split);
  }
  if (request.pins.cluster_k != 0) splits.push_back(request.pins.cluster_k);
  return splits;
}

/// Clusters of 5 to 7 leave many SMs idle, so they are only for a split that is `fixed`.
bool suits_a_cluster(u32 ways, u32 split, bool fixed) {
  return split % ways == 0 &&
         (ways <= 4 || ways == kMaxClusterBlocks || (fixed && ways < kMaxClusterBlocks));
}

}  // namespace

Share Deal::share_of(int64_t clusters) const {
  const bool in_cluster = cut.cluster_k > 1;
  const auto runs = static_cast<double>(ceil_div(int64_t{split.runs}, clusters));
  const auto whole = static_cast<double>(ceil_div(tiles - split.tiles, clusters));
  return {runs * (straddles() ? 2 : 1) + whole,
          in_cluster ? (runs + whole) * split.way_steps
                     : runs * split.run_steps.value() + whole * static_cast<double>(steps)};
}

double Deal::partials() const {
  if (split.runs == split.tiles) return 0;
  return ceil_div(split.tile_steps.value(), split.run_steps.value());
}

std::vector<Cut> cuts_for(const Request& request, const Tiling& tiling) {
  const Knobs& pins = request.pins;
  std::vector<Cut> cuts;
  const auto add = [&](u32 split, Parts parts, u32 cluster_k) {
    const Cut cut{split, pins.parts != Parts::open ? pins.parts : parts,
                  pins.cluster_k != 0 ? pins.cluster_k : cluster_k};
    if (std::ranges::find(cuts, cut) == cuts.end()) cuts.push_back(cut);
  };

  const bool fixed = pins.split != 0 || request.batch_invariant != 0;
  for (const u32 split : splits_for(request, tiling)) {
    add(split, Parts::parallel, 1);
    if (split == 1) continue;
    if (fixed) add(split, Parts::serial, 1);
    for (const u32 ways : {split, 4U, 2U}) {
      if (tiling.room_in_large_clusters > 0 && suits_a_cluster(ways, split, fixed))
        add(split, Parts::parallel, ways);
    }
  }

  const int64_t last_wave = tiling.tiles % tiling.room;
  if (!fixed && last_wave != 0 && 2 * tiling.tiles > tiling.room &&
      steps_of(request, tiling) >= 16) {
    if (10 * last_wave < 9 * tiling.room) add(1, Parts::stream, 1);
    add(split_of_last_wave(tiling), Parts::stream, 1);
  }
  return cuts;
}

std::string_view why_not(Cut cut, const Request& request, const Tiling& tiling,
                         std::size_t scratch_limit) {
  if (cut.split > kMaxSplit) return "split is at most 1024";
  if (cut.cluster_k > kMaxClusterBlocks / tiling.blocks) return "a cluster has at most 8 blocks";
  if (cut.split % cut.cluster_k != 0) return "split is a multiple of cluster_k";
  if (cut.cluster_k > 1 && cut.parts != Parts::parallel) return "cluster_k needs parts=parallel";
  const abi::Sharing sharing = cut.sharing();
  if (request.batch_invariant != 0 &&
      (cut.parts == Parts::stream || (sharing.in_grid && sharing.in_cluster))) {
    return "batch_invariant needs the parts of every tile added one after another";
  }
  if (!sharing.in_grid) return {};

  const auto shared =
      static_cast<double>(cut.parts == Parts::stream ? tiling.tiles % tiling.room : tiling.tiles);
  if (shared * static_cast<double>(steps_of(request, tiling) + kInvariantUnit * cut.split) >
      kMaxExtent / 2.0) {
    return "the tiles have too many steps to share out";
  }
  if (deal_for(cut, request, tiling).partial_bytes > std::min(scratch_limit, kMaxPartialBytes)) {
    return "the partial sums would pass the scratch limit, or 56 MiB";
  }
  return {};
}

Deal deal_for(Cut cut, const Request& request, const Tiling& tiling) {
  Deal deal{.cut = cut, .tiles = tiling.tiles, .steps = steps_of(request, tiling)};
  abi::Split& split = deal.split;
  const int64_t unit = request.batch_invariant != 0 ? kInvariantUnit / tiling.depth : 1;
  const auto part = static_cast<u32>(abi::round_up(ceil_div(deal.steps, cut.split), unit));
  split.ways = abi::Divisor{cut.parts == Parts::serial ? cut.split : cut.cluster_k};
  split.way_steps = part;
  if (!cut.sharing().in_grid) return deal;

  const bool streams = cut.parts == Parts::stream;
  split.tiles = streams ? tiling.tiles % tiling.room : tiling.tiles;
  split.tile_steps = abi::Divisor{part * cut.split};
  const int64_t total = int64_t{split.tiles} * split.tile_steps.value();
  const int64_t even =
      std::max(ceil_div(total, tiling.room), ceil_div(deal.steps, kMostStreamParts));
  split.run_steps = abi::Divisor(streams && cut.split == 1 ? even : part * cut.cluster_k);
  split.runs = ceil_div(total, split.run_steps.value());
  // With signals, a tile's runs stay together, so that chunks finish in order.
  if (split.tiles > 0 && !deal.straddles() && !request.signals.kind.any()) {
    split.abreast = abi::Divisor{split.tiles};
    split.stride = split.runs / split.tiles;
  }

  const std::size_t slots = std::size_t{split.slots()} * tiling.blocks;
  deal.partial_bytes = slots * tiling.sums_bytes;
  deal.counter_bytes = slots * tiling.warps * sizeof(u32);
  return deal;
}

int64_t room_for(const Request& request, int64_t fit) {
  if (request.pins.grid != 0) return request.pins.grid;
  return request.max_sms != 0 ? std::min(request.max_sms, fit) : fit;
}

std::string_view why_not_one_each(int64_t blocks, const Request& request) {
  if (blocks > kMaxGrid) return "a grid that is not persistent has at most 4194304 blocks";
  if (request.max_sms != 0 && blocks > request.max_sms) {
    return "a grid that is not persistent would pass max_sms";
  }
  if (request.pins.grid != 0 && blocks != request.pins.grid) {
    return "a grid that is not persistent has a block for each tile and part";
  }
  return {};
}

}  // namespace heddle::detail
