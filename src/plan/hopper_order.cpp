// The rules and widths here come from sweeps on an H100, where a poor order costs a ping-pong tile
// up to half of its speed.

#include "plan/hopper_order.hpp"

#include <algorithm>
#include <cmath>

namespace heddle::detail {
namespace {

using abi::u32;

// The best width of a band, in rows or columns of D.
constexpr double kClusterBand = 2200;
constexpr double kLoneBlockBand = 1300;
constexpr double kWidestBand = 40;  // In tiles.

/// Neighbours in the order should share the operand that their cluster does not.
bool prefers_bands_of_rows(const abi::TileShape& tile) {
  if (tile.grouping == abi::Grouping::rows) return true;
  return tile.cluster_size() > 1 ? tile.cluster_n > 1 : tile.n >= tile.m;
}

/// In tiles of whole clusters.
double ideal_band(const abi::TileShape& tile, bool bands_of_rows) {
  const double side = bands_of_rows ? tile.m * tile.cluster_m : tile.n * tile.cluster_n;
  return std::min((tile.cluster_size() > 1 ? kClusterBand : kLoneBlockBand) / side, kWidestBand);
}

/// How far an order is from the ideal, in doublings of the band's width.
double badness(const abi::TileOrder& order, double ideal, u32 clusters) {
  const u32 last = order.last_band();
  const auto off = [&](u32 band) { return std::abs(std::log2(band / ideal)); };
  const double width =
      std::lerp(off(order.band), off(last), static_cast<double>(last) / order.breadth());
  // A wave that is whole lines of a band keeps each cluster on one line's operand.
  const double ragged = clusters % order.band == 0 ? 0 : 0.6;
  // Idle SMs leave their power to the others.
  return width + ragged + 0.02 * clusters;
}

}  // namespace

void choose_order(HopperChoice& choice, const Request& request, const Target& target) {
  const Knobs& pins = request.pins;
  const abi::TileShape tile = choice.config.tile();
  abi::TileOrder order = choice.order;
  order.bands_of_rows =
      pins.bands_of == Axis::open ? prefers_bands_of_rows(tile) : pins.bands_of == Axis::rows;
  const double ideal = ideal_band(tile, order.bands_of_rows);
  const auto band_of = [&](double factor) {
    return std::min(order.breadth(), pins.band != 0 ? pins.band : static_cast<u32>(factor * ideal));
  };

  // The grid is the smallest that needs no further wave, and may grow to fill a band's lines.
  const u32 fewest = choice.grid / choice.cluster_blocks();
  const std::int64_t room =
      room_for(request, std::int64_t{target.processors} * choice.config.blocks);
  const bool may_grow = choice.persistent && !choice.config.sharing.in_grid;
  const u32 most = std::max<std::int64_t>(
      fewest, may_grow ? std::min(choice.deal.items(), room / tile.cluster_size()) : 0);

  double least = HUGE_VAL;
  for (order.band = band_of(0.6); order.band <= band_of(1.7); ++order.band) {
    const u32 whole_lines = abi::round_up(fewest, order.band);
    for (const u32 clusters : {fewest, std::min(whole_lines, most)}) {
      const double score = badness(order, ideal, clusters);
      if (score >= least) continue;
      least = score;
      choice.order = order;
      choice.grid = static_cast<std::int32_t>(clusters * choice.cluster_blocks());
    }
  }
}

}  // namespace heddle::detail
