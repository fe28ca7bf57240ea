#include "plan/hopper.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "core/types.hpp"
#include "plan/hopper_cost.hpp"
#include "plan/hopper_order.hpp"

namespace heddle::detail {
namespace {

using abi::u32;
using KernelConfig = abi::hopper::Config;

/// A tile as the instruction sees it: `left` along its 64 rows, `right` along its width.
struct Form {
  bool ping_pong;
  u32 left;
  u32 right;
};

constexpr std::array<Form, 20> kMenu{{
    {true, 64, 16},    {true, 64, 32},    {true, 64, 64},    {true, 64, 96},    {true, 64, 128},
    {true, 64, 256},   {true, 128, 64},   {true, 128, 96},   {true, 128, 128},  {true, 128, 144},
    {true, 128, 160},  {true, 128, 176},  {true, 128, 192},  {true, 128, 208},  {true, 192, 128},
    {false, 128, 128}, {false, 128, 192}, {false, 128, 256}, {false, 256, 128}, {false, 256, 160},
}};

struct Cluster {
  u32 m;
  u32 n;
};

std::vector<Form> forms_for(const Knobs& pins, bool swap) {
  if (pins.tile_m == 0) return {kMenu.begin(), kMenu.end()};
  const auto left = static_cast<u32>(swap ? pins.tile_n : pins.tile_m);
  const auto right = static_cast<u32>(swap ? pins.tile_m : pins.tile_n);
  return {{true, left, right}, {false, left, right}};
}

std::vector<Cluster> clusters_for(const Knobs& pins) {
  if (pins.cluster_m == 0) return {{1, 1}, {2, 1}, {1, 2}};
  return {{static_cast<u32>(pins.cluster_m), static_cast<u32>(pins.cluster_n)}};
}

KernelConfig config_for(Form form, bool swap, Cluster cluster, const Routes& routes) {
  const auto& [a, b, d, scratch_bytes] = routes;
  const auto element_bytes = static_cast<u32>(bytes_of(a.source.type));
  return {.a = {swap ? form.right : form.left, element_bytes, a.k_major, cluster.n},
          .b = {swap ? form.left : form.right, element_bytes, b.k_major, cluster.m},
          .d = d,
          .ping_pong = form.ping_pong,
          .swap = swap};
}

/// All that agree with the pins, whether they can run or not.
std::vector<KernelConfig> configs_for(const Knobs& pins, const Routes& routes) {
  std::vector<KernelConfig> configs;
  for (const bool swap : {false, true}) {
    if (pins.swap == (swap ? Answer::no : Answer::yes)) continue;
    for (const Form form : forms_for(pins, swap)) {
      if (pins.schedule == (form.ping_pong ? Scheme::cooperative : Scheme::ping_pong)) continue;
      for (const Cluster cluster : clusters_for(pins))
        configs.push_back(config_for(form, swap, cluster, routes));
    }
  }
  return configs;
}

/// Epilogues that compute an address for each element need the registers for it.
u32 most_sums(const KernelConfig& config, const Problem& problem) {
  const bool stores = !config.d.by_tma;
  const bool reads = problem.epilogue.reads_tensors();
  if (stores && reads) return 64;
  return stores || reads ? 128 : 208;
}

/// Empty if the kernel can be built and can run the problem.
std::string_view why_not(const KernelConfig& config, const Request& request) {
  const auto [tile_m, tile_n, cluster_m, cluster_n] = config.tile();
  if (request.pins.tile_k != 0 && std::cmp_not_equal(request.pins.tile_k, config.a.depth())) {
    return "a tile's k is 128 bytes: 64 of f16 or bf16, 32 of tf32, or 128 of i8";
  }
  if (request.pins.warps_m != 0 || request.pins.dies != 0) return "warps and dies are fixed";
  if (tile_m > 256 || tile_n > 256) return "a tile's sides are at most 256";
  if (config.left().extent % (abi::hopper::kMmaRows * config.consumers_per_tile()) != 0) {
    return "a tile's m (its n, if swapped) is a multiple of 64 for pingpong, 128 for cooperative";
  }
  if (config.right().extent % 16 != 0) return "a tile's n (its m, if swapped) is a multiple of 16";
  if (config.sums_per_thread() > most_sums(config, request.problem)) {
    return "the tile's sums do not fit in registers";
  }
  if (cluster_m + cluster_n > 3) return "a cluster is 1x1, 2x1 or 1x2";
  if (request.pins.grid % (cluster_m * cluster_n) != 0) return "the grid is not whole clusters";
  if (request.pins.stages == 1) return "there are at least 2 stages";
  if (std::cmp_greater(request.pins.stages, config.max_stages())) {
    return "that many stages do not fit in shared memory";
  }
  const Problem& problem = request.problem;
  if (abi::ceil_div(problem.m(), tile_m) * abi::ceil_div(problem.n(), tile_n) > kMaxExtent) {
    return "a matrix has more than 2147483647 tiles";
  }
  return {};
}

/// Cooperative consumers would leave the tensor cores idle while they store. Deferring that takes
/// half as many registers again as the sums.
bool can_defer_stores(const KernelConfig& config, const Problem& problem) {
  return !config.ping_pong && config.d.by_tma && config.d.element_bytes == 2 &&
         config.sums_per_thread() <= 128 && !problem.epilogue.reads_tensors();
}

HopperChoice complete(KernelConfig config, const Routes& routes, const Request& request,
                      const Target& target) {
  config.stages = request.pins.stages != 0 ? request.pins.stages : config.max_stages();
  config.defers_stores = can_defer_stores(config, request.problem);
  HopperChoice choice{routes, config};
  choose_order(choice, request, target);
  choice.microseconds = estimate_microseconds(choice, request.problem, target);
  return choice;
}

}  // namespace

Knobs HopperChoice::knobs() const {
  const auto number = [](u32 value) { return static_cast<std::int32_t>(value); };
  const abi::TileShape tile = config.tile();
  return {.kernel = Kernel::hopper,
          .tile_m = number(tile.m),
          .tile_n = number(tile.n),
          .tile_k = number(config.a.depth()),
          .stages = number(config.stages),
          .schedule = config.ping_pong ? Scheme::ping_pong : Scheme::cooperative,
          .cluster_m = number(tile.cluster_m),
          .cluster_n = number(tile.cluster_n),
          .swap = config.swap ? Answer::yes : Answer::no,
          .band = number(order.band),
          .bands_of = order.bands_of_rows ? Axis::rows : Axis::columns,
          .grid = grid};
}

Offer<HopperChoice> plan_hopper(const Request& request, const Target& target) {
  const Type input = request.problem.a.type;
  if (input == Type::f32 || input == Type::f64) {
    return Offer<HopperChoice>::none("A and B are f16, bf16, tf32 or i8");
  }
  const std::optional<Routes> routes = route(request.problem, request.scratch_limit);
  if (!routes) return Offer<HopperChoice>::none("repacking A or B would pass the scratch limit");

  Offer<HopperChoice> offer;
  for (const KernelConfig& config : configs_for(request.pins, *routes)) {
    if (const std::string_view reason = why_not(config, request); reason.empty()) {
      offer.choices.push_back(complete(config, *routes, request, target));
    } else {
      offer.reasons.emplace(reason);
    }
  }
  std::ranges::stable_sort(offer.choices, {}, &HopperChoice::microseconds);
  return offer;
}

}  // namespace heddle::detail
