#include "plan/hopper_cost.hpp"

#include <algorithm>
#include <cmath>

namespace heddle::detail {
namespace {

using abi::u32;
using namespace abi::hopper;

double real(std::int64_t value) { return static_cast<double>(value); }

/// Bytes of A and B that one matrix's tiles read from memory rather than from L2.
double memory_reads(const HopperChoice& choice, const Problem& problem, const Target& target) {
  const abi::TileShape tile = choice.config.tile();
  const abi::TileOrder& order = choice.order;
  const bool rows = order.bands_of_rows;
  const double line_bytes = real(problem.k()) * kElementBytes;
  const double across = real(rows ? problem.m() : problem.n()) * line_bytes;
  const double along = real(rows ? problem.n() : problem.m()) * line_bytes;
  const double bands = abi::ceil_div(rows ? order.rows : order.columns, order.band);
  const double length = rows ? order.columns : order.rows;
  const double waves = std::max(1.0, length * order.band * tile.cluster_size() / choice.grid);
  const double wave_bytes = across / bands + along / waves;
  const double missed = std::clamp(wave_bytes / (0.4 * real(target.l2_bytes)) - 1, 0.0, 1.0);
  return along * bands + across * (1 + missed * (waves - 1));
}

}  // namespace

abi::TileOrder best_order(const HopperChoice& choice, const Problem&, const Knobs& pins, const Target&) {
  const abi::TileShape tile = choice.config.tile();
  abi::TileOrder order = choice.order;
  order.bands_of_rows = tile.cluster_size() > 1 ? tile.cluster_n > 1 : tile.n >= tile.m;
  if (pins.bands_of != Axis::open) order.bands_of_rows = pins.bands_of == Axis::rows;
  const u32 breadth = order.bands_of_rows ? order.rows : order.columns;
  const u32 side = order.bands_of_rows ? tile.m * tile.cluster_m : tile.n * tile.cluster_n;
  const u32 even = abi::ceil_div(breadth, abi::ceil_div(breadth, 2304 / side));
  order.band = pins.band != 0 ? std::min<u32>(pins.band, breadth) : even;
  return order;
}

double estimate_microseconds(const HopperChoice& choice, const Problem& problem,
                             const Target& target) {
  const abi::hopper::Config& c = choice.config;
  const double left = c.left().extent;
  const double right = c.right().extent;
  const double steps = real(abi::ceil_div(problem.k(), kTileK));
  const double tiles = real(problem.batch()) * choice.order.size() * c.tile().cluster_size();
  const double waves = std::ceil(tiles / choice.grid);
  const double mma = left * right / 32;
  const double shared = left + left * right / 64;
  const double l2 = real(c.a.bytes() / c.a.sharers + c.b.bytes() / c.b.sharers);
  const double step = (c.right().line_bytes() == 32 ? 1.5 : 1) * std::max({mma, shared, l2 / 50}) + 0.05 * shared + l2 / 800;
  const double store = 300 + left * right / 16;
  const double tile = c.ping_pong ? std::max(steps * step, store) : steps * step + store;
  const double memory = real(problem.batch()) * memory_reads(choice, problem, target) / 3e6;
  const double compute = (waves * tile + (c.ping_pong ? 1.5 * store : 0) + 1500) / 1700;
  return std::max(compute, memory) + 0.1 * std::min(compute, memory);
}

}  // namespace heddle::detail
