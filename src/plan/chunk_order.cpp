#include "plan/chunk_order.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "core/error.hpp"

namespace heddle::detail {
namespace {

using abi::u32;

u32 nearest_divisor(u32 whole, u32 ideal) {
  const auto distance = [&](u32 it) {
    return whole % it == 0 ? std::abs(std::log2(static_cast<double>(it) / ideal)) : HUGE_VAL;
  };
  return std::ranges::min(std::views::iota(1U, 2 * ideal + 1), {}, distance);
}

/// The lines that a cluster takes at once.
u32 side_of(const abi::TileShape& tile, const SignalRequest& signals) {
  return signals.along(tile.m * tile.cluster_m, tile.n * tile.cluster_n);
}

/// Near the band that would be best without chunks.
u32 band_for(const abi::TileOrder& order, u32 side, const Request& request) {
  const SignalRequest& signals = request.signals;
  const abi::Chunking chunks = signals.chunks(request.problem, side);
  const u32 first = signals.first_line(request.problem, side);
  if (chunks.count() == 1 && first == 0) return order.band;
  const u32 length = signals.in_tiles ? signals.chunk : chunks.size(0) / side;
  if (signals.in_tiles) return nearest_divisor(std::gcd(length, first / side), order.band);
  if (length > 0 && chunks.size(0) % side == 0) return nearest_divisor(length, order.band);
  return std::clamp(length / 2, 1U, order.band);
}

}  // namespace

void pin_bands_along_chunks(Request& request) {
  if (!request.signals.kind.any()) return;
  const Axis axis = request.signals.along(Axis::rows, Axis::columns);
  if (request.pins.bands_of != Axis::open && request.pins.bands_of != axis) {
    fail(ErrorCode::unsupported, "config: with chunks of {0}, the bands are of {0}",
         request.signals.along("rows", "columns"));
  }
  request.pins.bands_of = axis;
}

bool straddles_needlessly(const abi::TileShape& tile, const Request& request) {
  const SignalRequest& signals = request.signals;
  const std::int64_t length = signals.length(request.problem);
  const bool avoidable = length % kRoundChunk == 0 || length % signals.along(tile.m, tile.n) == 0;
  return avoidable && length % side_of(tile, signals) != 0 &&
         length < signals.along(request.problem.m(), request.problem.n());
}

void follow_chunks(Choice& choice, const abi::TileShape& tile, const Request& request) {
  if (!request.signals.kind.any()) return;
  if (choice.deal.tiles > kMaxExtent)
    fail(ErrorCode::unsupported, "with signals, a batch has at most {} tiles in all", kMaxExtent);
  abi::TileOrder& order = choice.order;
  const u32 side = side_of(tile, request.signals);
  if (request.pins.band == 0)
    order.band = std::min(band_for(order, side, request), order.breadth());
  // Rounded up, since the chunk before the pivot is the last to come.
  const u32 first = abi::round_up(
      abi::ceil_div(request.signals.first_line(request.problem, side), side), order.band);
  choice.rotation = {first < order.breadth() ? first * order.length() : 0,
                     abi::Divisor(request.problem.batch())};
}

}  // namespace heddle::detail
