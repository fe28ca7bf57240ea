#include "plan/portable.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <string_view>
#include <tuple>
#include <utility>

#include "core/architecture.hpp"
#include "core/types.hpp"
#include "plan/pins.hpp"
#include "plan/portable_cost.hpp"
#include "plan/portable_route.hpp"

namespace heddle::detail {
namespace {

using namespace abi::portable;
using abi::u32;
using KernelConfig = abi::portable::Config;

constexpr u32 kMaxSide = 256;
constexpr u32 kMaxStages = 8;
constexpr u32 kBandWidth = 1024;  // In rows or columns of D.

/// A tile and its warps.
struct Outline {
  u32 m;
  u32 n;
  u32 warps_m;
  u32 warps_n;
  auto operator<=>(const Outline&) const = default;
};

constexpr std::array<Outline, 15> kMenu{{
    {256, 256, 2, 4},
    {128, 256, 2, 4},
    {256, 128, 4, 2},
    {128, 128, 2, 2},
    {128, 128, 2, 4},
    {128, 64, 2, 2},
    {64, 128, 2, 2},
    {64, 64, 2, 2},
    {64, 64, 2, 4},
    {32, 64, 2, 2},
    {64, 32, 4, 1},
    {32, 32, 2, 1},
    {16, 64, 1, 2},
    {16, 64, 1, 4},
    {64, 16, 2, 1},
}};

/// The menu, with what is pinned in place of its own.
std::set<Outline> forms_for(const Knobs& pins) {
  std::set<Outline> forms;
  for (Outline form : kMenu) {
    if (pins.tile_m != 0) std::tie(form.m, form.n) = std::pair{pins.tile_m, pins.tile_n};
    if (pins.warps_m != 0) {
      std::tie(form.warps_m, form.warps_n) = std::pair{pins.warps_m, pins.warps_n};
    }
    forms.insert(form);
  }
  if (pins.tile_m != 0 && pins.warps_m == 0) forms.emplace(pins.tile_m, pins.tile_n, 1, 1);
  return forms;
}

/// Where the costs tie, the first wins. On an H100, taking turns loses a third.
std::vector<Scheme> schemes_for(const Knobs& pins, Maker maker) {
  if (pins.schedule != Scheme::open) return {pins.schedule};
  if (maker == Maker::amd) return {Scheme::ping_pong, Scheme::cooperative};
  return {Scheme::cooperative};
}

Instruction instruction_for(Type input, Maker maker) {
  return maker == Maker::amd ? kMfma : input == Type::f32 ? kFma : kMmaSync;
}

Extents instruction_of(const KernelConfig& config) {
  const Instruction& it = config.instruction;
  return {it.rows, it.columns, it.depth_bytes / config.a.element_bytes};
}

/// Empty if the pins make sense at all. The rest of the planner counts on these ranges.
std::string_view why_not(const Knobs& pins) {
  const auto allowed = [](std::int32_t pin, u32 least, u32 most) {
    const auto value = static_cast<u32>(pin);
    return pin == 0 || (std::has_single_bit(value) && value >= least && value <= most);
  };
  if (!allowed(pins.tile_m, 16, kMaxSide) || !allowed(pins.tile_n, 16, kMaxSide) ||
      !allowed(pins.tile_k, 8, kMaxSide)) {
    return "a tile's sides are powers of two up to 256, m and n from 16, and k from 8";
  }
  if (!allowed(pins.warps_m, 1, 8) || !allowed(pins.warps_n, 1, 8) ||
      pins.warps_m * pins.warps_n > 8) {
    return "there are 1, 2, 4 or 8 warps";
  }
  if (pins.stages == 1 || std::cmp_greater(pins.stages, kMaxStages))
    return "there are 2 to 8 stages";
  if (pins.cluster_m > 1 || pins.cluster_n > 1 || pins.cluster_k > 1)
    return "there are no clusters";
  if (pins.grid > kMaxGrid) return "the grid is at most 4194304";
  return {};
}

/// Empty if the kernel can be built and can run the problem.
std::string_view why_not(const KernelConfig& config, const Request& request,
                         const Architecture& architecture) {
  const Problem& problem = request.problem;
  if (!allows_instruction(request.pins, instruction_of(config))) {
    return config.instruction == kFma    ? "the instruction is 16x32x1"
           : config.instruction == kMfma ? "the instruction is 16x16 by 64 bytes of k"
                                         : "the instruction is 16x16 by 32 bytes of k";
  }
  if (config.blocks_down() == 0 || config.blocks_across() == 0) {
    return "a warp's part of the tile is less than one instruction";
  }
  if (config.slices() == 0) return "a tile's k is less than one instruction's";
  if (config.scaling.by_span() && config.a.depth > config.scaling.span)
    return "with block scales, a tile's k is at most 128, or their group size";
  if (config.a.depth < std::max(config.a.packed_depth, config.b.packed_depth))
    return "a tile's k is less than 16 bytes of packed weights";
  // A longer loop would outgrow the instruction cache.
  if (config.halves * config.slices() * config.blocks_down() * config.blocks_across() > 64) {
    return "a warp has more than 64 instructions in a stage";
  }
  if (std::min(config.a.extent, config.b.extent) * config.a.depth < config.threads()) {
    return "a stage has fewer elements than the block has threads";
  }
  if (config.ping_pong && config.warps() != 8) return "pingpong takes 8 warps";
  if (std::cmp_greater(config.shared_bytes(), architecture.shared_bytes)) {
    return "the stages do not fit in shared memory";
  }
  if (registers_of(config, problem) > kMostRegisters) return "the tile does not fit in registers";
  if (problem.row_tiles(config.a.extent) * abi::ceil_div(problem.n(), config.b.extent) >
      kMaxExtent) {
    return "a matrix has more than 2147483647 tiles";
  }
  return {};
}

/// All that agree with the pins, whether they can run or not.
std::vector<KernelConfig> configs_for(const Request& request, const Architecture& architecture) {
  const Maker maker = architecture.maker;
  const Problem& problem = request.problem;
  const Knobs& pins = request.pins;
  KernelConfig config{.instruction = instruction_for(problem.a.type, maker),
                      .halves = problem.epilogue.halves,
                      .signalling = request.signals.kind,
                      .scaling = problem.scaling,
                      .grouping = problem.grouping,
                      .packing = problem.packing};
  config.a.element_bytes = staged_bytes(problem, architecture);
  // Lanes hold neighbours along the instruction's rows, which should be D's lines.
  config.swap = pins.swap == Answer::open ? !problem.d.rows_are_lines() : pins.swap == Answer::yes;
  if (architecture.sparse_mfma && problem.packing.form == abi::Form::sparse) {
    if (pins.swap == Answer::open) config.swap = !problem.packing.of_b;
    config.stays_sparse = config.swap != problem.packing.of_b;
  }
  const u32 deepest = (config.instruction == kFma ? 64 : 128) / config.a.element_bytes;
  // Registers hold one more stage by themselves.
  const std::vector<u32> stages =
      maker == Maker::amd ? std::vector{2U} : std::vector{2U, 3U, 4U, 6U};

  std::vector<KernelConfig> configs;
  for (const Outline form : forms_for(pins)) {
    config.warps_m = form.warps_m;
    config.warps_n = form.warps_n;
    for (const u32 depth : pinned_or(pins.tile_k, {deepest, deepest / 2})) {
      route(config, problem, form.m, form.n, depth);
      for (const u32 count : pinned_or(pins.stages, stages)) {
        config.stages = count;
        for (const Scheme scheme : schemes_for(pins, maker)) {
          config.ping_pong = scheme == Scheme::ping_pong;
          configs.push_back(config);
        }
      }
    }
  }
  return configs;
}

abi::TileOrder order_for(const KernelConfig& config, const Request& request) {
  const Knobs& pins = request.pins;
  abi::TileOrder order{static_cast<u32>(request.problem.row_tiles(config.a.extent)),
                       static_cast<u32>(abi::ceil_div(request.problem.n(), config.b.extent)), 1,
                       pins.bands_of != Axis::columns};
  const u32 side = order.bands_of_rows ? config.a.extent : config.b.extent;
  order.band = std::min(order.breadth(), pins.band != 0 ? pins.band : kBandWidth / side);
  return order;
}

/// Chooses how many blocks share a processor. Empty if the pinned number fits.
std::string_view place(PortableChoice& choice, const Request& request, const Target& target) {
  if (registers_of(choice.config, request.problem) > kMostRegisters) {
    return "the sums of a split tile do not fit in registers";
  }
  const u32 fit = blocks_per_processor(choice.config, request.problem, target);
  if (std::cmp_greater(request.pins.blocks, fit)) return "so many blocks do not fit on a processor";
  choice.blocks = request.pins.blocks != 0 ? request.pins.blocks : fit;
  const u32 too_much = architecture_of(target).shared_bytes / (choice.blocks + 1) + 1024;
  choice.shared_bytes = std::max(choice.config.shared_bytes(), choice.blocks < fit ? too_much : 0);
  return {};
}

Tiling tiling_of(const PortableChoice& choice, const Request& request, const Target& target) {
  const KernelConfig& config = choice.config;
  const auto sum_bytes = static_cast<u32>(bytes_of(request.problem.sum_type()));
  return {.tiles = request.problem.batch() * choice.order.size(),
          .room = room_for(request, std::int64_t{target.processors} * choice.blocks),
          .depth = config.a.depth,
          .blocks = 1,
          .warps = config.warps(),
          .sums_bytes = config.halves * config.a.extent * config.b.extent * sum_bytes};
}

/// A block that is alone on its processor stays, to load each tile while it stores the last one.
/// Where several fit they overlap by themselves.
bool is_persistent(const PortableChoice& choice, const Request& request) {
  if (request.pins.persistent != Answer::open) return request.pins.persistent == Answer::yes;
  return choice.blocks == 1 || choice.deal.cut.parts == Parts::stream || request.max_sms != 0 ||
         request.signals.kind.any() || !why_not_one_each(choice.deal.items(), request).empty();
}

/// Adds the tile with each way to split k.
void offer_tile(Offer<PortableChoice>& offer, const KernelConfig& config, const Request& request,
                const Target& target) {
  const Knobs& pins = request.pins;
  PortableChoice choice{{.order = order_for(config, request)}, config};
  choice.dies = pins.dies != 0 ? pins.dies : architecture_of(target).dies(target.processors);
  if (!offer.allows(place(choice, request, target))) return;

  for (const Cut cut : cuts_for(request, tiling_of(choice, request, target))) {
    choice.config.sharing = cut.sharing();
    if (!offer.allows(place(choice, request, target))) continue;
    const Tiling tiling = tiling_of(choice, request, target);
    if (!offer.allows(why_not(cut, request, tiling, request.scratch_limit))) continue;
    choice.deal = deal_for(cut, request, tiling);
    const std::int64_t items = choice.deal.items();
    choice.persistent = is_persistent(choice, request);
    if (!choice.persistent && !offer.allows(why_not_one_each(items, request))) continue;
    choice.grid = static_cast<std::int32_t>(pins.grid != 0      ? pins.grid
                                            : choice.persistent ? std::min(items, tiling.room)
                                                                : items);
    choice.cycles = estimate_cycles(choice, request.problem, target);
    offer.choices.push_back(choice);
  }
}

}  // namespace

Knobs PortableChoice::knobs() const {
  Knobs knobs = common_knobs();
  knobs.kernel = Kernel::portable;
  std::tie(knobs.tile_m, knobs.tile_n, knobs.tile_k) =
      Extents{config.a.extent, config.b.extent, config.a.depth};
  std::tie(knobs.instruction_m, knobs.instruction_n, knobs.instruction_k) = instruction_of(config);
  std::tie(knobs.warps_m, knobs.warps_n) = std::pair{config.warps_m, config.warps_n};
  std::tie(knobs.stages, knobs.blocks) = std::pair{config.stages, blocks};
  knobs.schedule = config.ping_pong ? Scheme::ping_pong : Scheme::cooperative;
  knobs.swap = config.swap ? Answer::yes : Answer::no;
  knobs.dies = dies;
  return knobs;
}

Offer<PortableChoice> plan_portable(const Request& request, const Target& target) {
  Offer<PortableChoice> offer;
  if (!offer.allows(why_not(request.pins))) return offer;
  const Architecture& architecture = architecture_of(target);
  for (const KernelConfig& config : configs_for(request, architecture)) {
    if (offer.allows(why_not(config, request, architecture)))
      offer_tile(offer, config, request, target);
  }
  const auto is_last_resort = [&](const PortableChoice& it) {
    return spills(it.config, request.problem);
  };
  if (!std::ranges::all_of(offer.choices, is_last_resort))
    std::erase_if(offer.choices, is_last_resort);
  return offer;
}

}  // namespace heddle::detail
