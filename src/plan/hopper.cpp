#include "plan/hopper.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <string_view>
#include <utility>

#include "core/error.hpp"
#include "core/types.hpp"
#include "plan/hopper_cost.hpp"
#include "plan/hopper_order.hpp"

namespace heddle::detail {
namespace {

using abi::u32;
using abi::hopper::Transfer;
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
  return {.a = {swap ? form.right : form.left, a.k_major, cluster.n, a.transfer},
          .b = {swap ? form.left : form.right, b.k_major, cluster.m, b.transfer},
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

/// Epilogues and loaders that compute an address for each element need the registers for it.
u32 most_sums(const KernelConfig& config, const Problem& problem) {
  const bool stores = config.d.transfer == Transfer::elements;
  const bool reads = problem.epilogue.reads_tensors();
  if (config.loads_elements() || (stores && reads)) return 64;
  return stores || reads ? 128 : 208;
}

/// Empty if the kernel can be built and can run the problem.
std::string_view why_not(const KernelConfig& config, const Request& request) {
  const auto [tile_m, tile_n, cluster_m, cluster_n] = config.tile();
  if (tile_m > 256 || tile_n > 256) return "a tile's sides are at most 256";
  if (config.left().extent % (abi::hopper::kMmaRows * config.consumers_per_tile()) != 0) {
    return "a tile's m (its n, if swapped) is a multiple of 64 for pingpong, 128 for cooperative";
  }
  if (config.right().extent % 16 != 0) return "a tile's n (its m, if swapped) is a multiple of 16";
  if (config.sums_per_thread() > most_sums(config, request.problem)) {
    return "the tile's sums do not fit in registers";
  }
  if (cluster_m + cluster_n > 3) return "a cluster is 1x1, 2x1 or 1x2";
  if (config.loads_elements() && cluster_m * cluster_n > 1) {
    return "an operand that is loaded by element, for lack of scratch, allows no cluster";
  }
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
  return !config.ping_pong && config.d.transfer == Transfer::tma && config.d.element_bytes == 2 &&
         config.sums_per_thread() <= 128 && !problem.epilogue.reads_tensors();
}

HopperChoice complete(KernelConfig config, const Request& request, const Target& target) {
  config.stages = request.pins.stages != 0 ? request.pins.stages : config.max_stages();
  config.defers_stores = can_defer_stores(config, request.problem);
  HopperChoice choice{config};
  choose_order(choice, request, target);
  choice.microseconds = estimate_microseconds(choice, request.problem, target);
  return choice;
}

void check_supported(const Request& request, const Target& target) {
  require_hopper(target);
  if (bits(request.problem.a.type) != 16) {
    fail(ErrorCode::unsupported, "A and B are {}, and Heddle's GPU kernels take f16 or bf16",
         name(request.problem.a.type));
  }
  const Knobs& pins = request.pins;
  allow_only(pins,
             {"kernel", "tile", "stages", "schedule", "cluster", "swap", "band", "bands", "grid"},
             "the Hopper kernel");
  if (pins.kernel != Kernel::open && pins.kernel != Kernel::hopper) {
    fail(ErrorCode::unsupported, "config: {} has only kernel=hopper", target.model);
  }
  if (pins.tile_k != 0 && std::cmp_not_equal(pins.tile_k, abi::hopper::kTileK)) {
    fail(ErrorCode::unsupported, "config: the tile's k is {}, and must be {}", pins.tile_k,
         abi::hopper::kTileK);
  }
}

}  // namespace

void require_hopper(const Target& target) {
  if (target.architecture != "sm_90a") {
    fail(ErrorCode::unsupported, "Heddle's GPU kernels need Hopper (sm_90a), and {} is {}",
         target.model, target.architecture);
  }
}

Knobs HopperChoice::knobs() const {
  const auto number = [](u32 value) { return static_cast<std::int32_t>(value); };
  const abi::TileShape tile = config.tile();
  return {.kernel = Kernel::hopper,
          .tile_m = number(tile.m),
          .tile_n = number(tile.n),
          .tile_k = number(abi::hopper::kTileK),
          .stages = number(config.stages),
          .schedule = config.ping_pong ? Scheme::ping_pong : Scheme::cooperative,
          .cluster_m = number(tile.cluster_m),
          .cluster_n = number(tile.cluster_n),
          .swap = config.swap ? Answer::yes : Answer::no,
          .band = number(order.band),
          .bands_of = order.bands_of_rows ? Axis::rows : Axis::columns,
          .grid = grid};
}

HopperPlan plan_hopper(const Request& request, const Target& target) {
  check_supported(request, target);
  HopperPlan plan{route(request.problem, request.scratch_limit), {}};
  std::set<std::string_view> reasons;
  for (const KernelConfig& config : configs_for(request.pins, plan.routes)) {
    if (const std::string_view reason = why_not(config, request); !reason.empty()) {
      reasons.insert(reason);
    } else {
      plan.choices.push_back(complete(config, request, target));
    }
  }
  if (plan.choices.empty()) {
    fail(ErrorCode::unsupported, "config: '{}' cannot run {}: {}", text(request.pins),
         text(request.problem), fmt::join(reasons, "; "));
  }
  std::ranges::stable_sort(plan.choices, {}, &HopperChoice::microseconds);
  return plan;
}

}  // namespace heddle::detail
