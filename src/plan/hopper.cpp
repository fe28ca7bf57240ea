#include "plan/hopper.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <tuple>
#include <utility>

#include "core/types.hpp"
#include "plan/hopper_cost.hpp"
#include "plan/hopper_epilogue.hpp"
#include "plan/pins.hpp"

namespace heddle::detail {
namespace {

using namespace abi::hopper;
using abi::ceil_div;
using abi::u32;
using KernelConfig = abi::hopper::Config;

/// A tile as the instruction sees it: `left` along its 64 rows, `right` along its width.
struct Outline {
  bool ping_pong;
  u32 left;
  u32 right;
};

constexpr auto kMenu = std::to_array<Outline>({
    {true, 64, 16},    {true, 64, 32},   {true, 64, 48},    {true, 64, 64},    {true, 64, 80},
    {true, 64, 96},    {true, 64, 112},  {true, 64, 128},   {true, 64, 256},   {true, 128, 64},
    {true, 128, 96},   {true, 128, 112}, {true, 128, 128},  {true, 128, 144},  {true, 128, 160},
    {true, 128, 176},  {true, 128, 192}, {true, 128, 208},  {true, 192, 128},  {false, 128, 16},
    {false, 128, 80},  {false, 128, 96}, {false, 128, 128}, {false, 128, 192}, {false, 128, 224},
    {false, 128, 256}, {false, 256, 64}, {false, 256, 128}, {false, 256, 144}, {false, 256, 160},
});

/// Steps by hand leave gaps that only a second consumer fills, so they have more cooperative tiles.
constexpr auto kMenuByHand = std::to_array<Outline>({
    {false, 128, 32},
    {false, 128, 48},
    {false, 128, 64},
    {false, 128, 112},
    {false, 128, 144},
    {false, 128, 160},
    {false, 128, 176},
    {false, 256, 16},
    {false, 256, 32},
    {false, 256, 96},
    {false, 256, 176},
    {false, 256, 192},
});

struct Cluster {
  u32 m;
  u32 n;
};

std::vector<Outline> forms_for(const Knobs& pins, bool swap, bool by_hand) {
  if (pins.tile_m != 0) {
    const auto left = static_cast<u32>(swap ? pins.tile_n : pins.tile_m);
    const auto right = static_cast<u32>(swap ? pins.tile_m : pins.tile_n);
    return {{true, left, right}, {false, left, right}};
  }
  if (const auto right = static_cast<u32>(pins.instruction_n); right != 0) {
    return {{true, 64, right}, {true, 128, right}, {false, 128, right}, {false, 256, right}};
  }
  std::vector<Outline> forms{kMenu.begin(), kMenu.end()};
  if (by_hand) forms.insert(forms.end(), kMenuByHand.begin(), kMenuByHand.end());
  return forms;
}

std::vector<Cluster> clusters_for(const Knobs& pins) {
  if (pins.cluster_m == 0) return {{1, 1}, {2, 1}, {1, 2}};
  return {{static_cast<u32>(pins.cluster_m), static_cast<u32>(pins.cluster_n)}};
}

/// All that does not depend on the tile.
KernelConfig common_config(const Request& request, const Routes& routes) {
  const Problem& problem = request.problem;
  const auto operand = [&](const Route& route) {
    const auto bytes = static_cast<u32>(bytes_of(route.source.type));
    Operand it{0, bytes, route.k_major, 1, route.grouping, kStageDepthBytes, route.k_per_element};
    if (problem.packing.any()) {
      const u32 depth = problem.packing.form == abi::Form::sparse ? abi::kPlacesDepth : abi::kSpan;
      it.depth_bytes = depth / route.k_per_element * bytes;
    }
    return it;
  };
  return {.a = operand(routes.a),
          .b = operand(routes.b),
          .staged = routes.staged,
          .halves = routes.up ? 2U : 1U,
          .signalling = request.signals.kind,
          .promotes = problem.scaling.by_span() || (problem.is_fp8() && !problem.fast_accumulation),
          .scaling = problem.scaling,
          .packing = problem.packing};
}

KernelConfig with_tile(KernelConfig config, Outline form, bool swap, Cluster cluster, u32 blocks) {
  std::tie(config.a.extent, config.a.sharers) = std::pair{swap ? form.right : form.left, cluster.n};
  std::tie(config.b.extent, config.b.sharers) = std::pair{swap ? form.left : form.right, cluster.m};
  std::tie(config.ping_pong, config.swap, config.blocks) = std::tuple{form.ping_pong, swap, blocks};
  return config;
}

bool has_room(const KernelConfig& config, const Knobs& pins) {
  return std::cmp_less_equal(std::max(pins.stages, 2), config.max_stages());
}

/// All that agree with the pins, whether they can run or not. They do not split k yet.
std::vector<KernelConfig> configs_for(const Knobs& pins, const KernelConfig& common) {
  std::vector<KernelConfig> configs;
  for (const bool swap : {false, true}) {
    if (pins.swap == (swap ? Answer::no : Answer::yes)) continue;
    for (const Outline form : forms_for(pins, swap, common.steps_by_hand())) {
      if (pins.schedule == (form.ping_pong ? Scheme::cooperative : Scheme::ping_pong)) continue;
      for (const Cluster cluster : clusters_for(pins)) {
        for (const u32 blocks : pinned_or(pins.blocks, {1, 2})) {
          configs.push_back(with_tile(common, form, swap, cluster, blocks));
        }
      }
    }
  }
  return configs;
}

Extents instruction_of(const KernelConfig& config) {
  return {kMmaRows, config.right().extent, config.mma_depth()};
}

/// Empty if the instructions can make up the tile.
std::string_view why_not_shape(const KernelConfig& config, const Request& request) {
  const Knobs& pins = request.pins;
  const abi::TileShape tile = config.tile();
  if (pins.tile_k != 0 && std::cmp_not_equal(pins.tile_k, tile.k)) {
    return "a tile's k is 64 of f16 or bf16, 32 of tf32, or 128 if A or B has 8 bits or fewer";
  }
  if (config.packing.any() && config.swap != config.packing.of_b)
    return "such packed weights are swapped if they are B, and only then";
  if (pins.warps_m != 0 || pins.dies != 0) return "warps and dies are fixed";
  if (tile.m > 256 || tile.n > 256) return "a tile's sides are at most 256";
  if (config.left().extent % (kMmaRows * config.consumers_per_tile()) != 0) {
    return "a tile's m (its n, if swapped) is a multiple of 64 for pingpong, 128 for cooperative";
  }
  if (config.right().extent % 16 != 0) return "a tile's n (its m, if swapped) is a multiple of 16";
  if (!allows_instruction(pins, instruction_of(config))) {
    return "the instruction is 64, by the tile's n (its m, if swapped), by 32 bytes of k, or 64 if "
           "sparse";
  }
  if (config.blocks > 2) return "1 or 2 blocks fit on an SM";
  return {};
}

/// Empty if such a tile also fits, and can cover the problem.
std::string_view why_not(const KernelConfig& config, const Request& request) {
  const Knobs& pins = request.pins;
  const abi::TileShape tile = config.tile();
  // One instruction must fit in the registers that a thread starts with.
  if (!sums_fit(config, request.problem) ||
      config.right().extent / 2 + 32 > config.entry_registers()) {
    return "the tile's sums do not fit in registers";
  }
  if (tile.cluster_m + tile.cluster_n > 3) return "a cluster is 1x1, 2x1 or 1x2";
  const SignalRequest& signals = request.signals;
  if (signals.kind.any() && config.blocks > 1) return "with signals, an SM has 1 block";
  if (signals.in_tiles && signals.along(tile.cluster_m, tile.cluster_n) > 1)
    return "with signals in tiles, a cluster lies across a chunk";
  if (pins.grid % tile.cluster_size() != 0) return "the grid is not whole clusters";
  if (request.max_sms == 1 && tile.cluster_size() > 1) return "a cluster would pass max_sms";
  if (pins.stages == 1) return "there are at least 2 stages";
  if (!has_room(config, pins)) {
    return "that many stages do not fit in shared memory";
  }
  const Problem& problem = request.problem;
  if (problem.row_tiles(tile.m) * ceil_div(problem.n(), tile.n) > kMaxExtent) {
    return "a matrix has more than 2147483647 tiles";
  }
  return {};
}

/// Empty if the kernel can also split k in this way, and have such a grid.
std::string_view why_not(const HopperChoice& choice, const Request& request) {
  const KernelConfig& config = choice.config;
  if (config.sharing.serial && config.ping_pong) return "parts=serial is cooperative";
  if (!sums_fit(config, request.problem)) {
    return "the sums of a split tile do not fit in registers";
  }
  if (config.sharing.in_cluster) {
    // A larger one might never find its SMs free together.
    if (request.max_sms != 0 && choice.cluster_blocks() > 2)
      return "with max_sms, a cluster has at most 2 blocks";
    if (choice.persistent) return "with cluster_k, the grid is not persistent";
    const u32 parts = abi::round_up(config.warps_per_tile(), choice.deal.cut.cluster_k);
    if (parts * 32 * config.sums_per_thread() * 4 > config.staging_offset()) {
      return "a cluster's partial sums do not fit in the stages";
    }
  }
  if (choice.persistent) return {};
  return why_not_one_each(choice.deal.items() * choice.cluster_blocks(), request);
}

/// A persistent grid is the smallest that needs no more waves than the largest would, if that is
/// known.
std::int64_t grid_clusters(const HopperChoice& choice, const Request& request, std::int64_t room) {
  const std::int64_t items = choice.deal.items();
  if (!choice.persistent) return items;
  if (request.pins.grid != 0) return room;
  if (choice.deal.cut.parts == Parts::stream || choice.config.grouped())
    return std::min(room, items);
  return ceil_div(items, ceil_div(items, room));
}

/// An epilogue may do more with the last stage's memory: wider chunks, or more of them on their
/// way.
Few<u32, 2> stage_counts(const KernelConfig& config, const Request& request) {
  const u32 most = config.max_stages();
  if (request.pins.stages != 0) return {static_cast<u32>(request.pins.stages)};
  if (request.problem.k() == 0) return {2};
  if (request.problem.epilogue.only_scales() || most == 2) return {most};
  return {most, most - 1};
}

/// A lone counter of Transformer Engine's may be meant for either operand.
bool repacks_what_is_awaited(const Routes& routes, const SignalRequest& signals) {
  const bool repacks = signals.even_chunks == 1
                           ? routes.scratch_bytes > 0
                           : signals.along(routes.a, routes.b).scratch_offset.has_value();
  return signals.kind.waits && repacks;
}

/// Adds the tile with each way to split k.
void offer_tile(Offer<HopperChoice>& offer, KernelConfig config, const Routes& routes,
                const Request& request, const Target& target) {
  const Problem& problem = request.problem;
  const abi::TileShape tile = config.tile();
  const abi::TileOrder order{
      static_cast<u32>(problem.row_tiles(std::int64_t{tile.m} * tile.cluster_m)),
      static_cast<u32>(ceil_div(problem.n(), tile.n * tile.cluster_n))};
  const std::int64_t room = room_for(request, std::int64_t{target.processors} * config.blocks);
  const Tiling tiling{
      .tiles = problem.batch() * order.size(),
      .room = std::max<std::int64_t>(room / tile.cluster_size(), 1),
      .room_in_large_clusters = sms_for_clusters(4, target) * config.blocks / tile.cluster_size(),
      .depth = tile.k,
      .blocks = tile.cluster_size(),
      .warps = config.warps_per_tile(),
      .sums_bytes = config.halves * tile.m * tile.n * 4};

  for (const Cut cut : cuts_for(request, tiling)) {
    if (!offer.allows(why_not(cut, request, tiling, routes.scratch_left))) continue;
    // Two blocks on an SM even out a last wave by themselves.
    if (cut.parts == Parts::stream && config.blocks > 1 && request.pins.blocks == 0) continue;
    config.sharing = cut.sharing();
    use_spare_registers(config, problem);
    const bool persistent = request.pins.persistent == Answer::open
                                ? cut.cluster_k == 1
                                : request.pins.persistent == Answer::yes;
    HopperChoice choice{
        {.deal = deal_for(cut, request, tiling), .order = order, .persistent = persistent}, config};
    if (!offer.allows(why_not(choice, request))) continue;
    choice.grid = static_cast<std::int32_t>(grid_clusters(choice, request, tiling.room) *
                                            choice.cluster_blocks());
    choice.cycles = estimate_cycles(choice, request, target);
    offer.choices.push_back(choice);
  }
}

}  // namespace

Knobs HopperChoice::knobs() const {
  const abi::TileShape tile = config.tile();
  Knobs knobs = common_knobs();
  knobs.kernel = Kernel::hopper;
  std::tie(knobs.tile_m, knobs.tile_n, knobs.tile_k) = Extents{tile.m, tile.n, tile.k};
  std::tie(knobs.instruction_m, knobs.instruction_n, knobs.instruction_k) = instruction_of(config);
  std::tie(knobs.cluster_m, knobs.cluster_n, knobs.cluster_k) =
      Extents{tile.cluster_m, tile.cluster_n, deal.cut.cluster_k};
  std::tie(knobs.stages, knobs.blocks) = std::pair{config.stages, config.blocks};
  knobs.schedule = config.ping_pong ? Scheme::ping_pong : Scheme::cooperative;
  knobs.swap = config.swap ? Answer::yes : Answer::no;
  return knobs;
}

bool hopper_multiplies(const Problem& problem) {
  const Type a = problem.a.type;
  if (problem.grouping == abi::Grouping::k && bits(a) != 16) return false;
  if (problem.packing.form == abi::Form::fragments)
    return bits(problem.packing.of_b ? a : problem.b.type) == 16;
  if (problem.is_fp8())
    return !info(a).fp8.fnuz() && !info(problem.b.type).fp8.fnuz() &&
           problem.scaling.span == abi::kSpan;
  return a == problem.b.type && a != Type::f32 && a != Type::f64 && !problem.scaling.by_span();
}

Offer<HopperChoice> plan_hopper(const Request& request, const Target& target) {
  const Problem& problem = request.problem;
  if (!hopper_multiplies(problem)) {
    return {
        {},
        {"A and B are f16, bf16, tf32 or i8 with no block scales, or each is e4m3 or e5m2, or one "
         "has 16 bits and the other is packed, and with groups of k they have 16 bits"}};
  }
  const std::optional<Routes> routes = route(problem, request.scratch_limit);
  if (!routes)
    return {{}, {"repacking A or B would pass the scratch limit, or pad it by over 63 MiB"}};
  if (repacks_what_is_awaited(*routes, request.signals))
    return {{}, {"an operand that is waited for cannot be repacked"}};

  Offer<HopperChoice> offer;
  for (KernelConfig config : configs_for(request.pins, common_config(request, *routes))) {
    if (!offer.allows(why_not_shape(config, request))) continue;
    while (!has_room(config, request.pins) && config.staged.count() > 1) config.staged.drop_last();
    if (!offer.allows(why_not(config, request))) continue;
    for (const u32 stages : stage_counts(config, request)) {
      config.stages = stages;
      offer_tile(offer, config, *routes, request, target);
    }
  }
  return offer;
}

}  // namespace heddle::detail
