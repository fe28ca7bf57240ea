#include "plan/interaction.hpp"

#include <algorithm>
#include <utility>

#include "core/architecture.hpp"
#include "core/types.hpp"
#include "plan/deal.hpp"

namespace heddle::detail {
namespace {

using abi::ceil_div;
using abi::round_up;
using abi::u32;
using abi::portable::Instruction;
using KernelConfig = abi::interaction::Config;

constexpr u32 kSquare = 32;            // The side of the forward's patch.
constexpr u32 kPanelBytes = 32 << 10;  // Where its depth is free to choose.

Instruction instruction_for(const Interaction& call, Maker maker) {
  if (maker == Maker::amd) return abi::portable::kMfma;
  if (call.type != Type::f32) return abi::portable::kMmaSync;
  return call.backward ? abi::portable::kFma : abi::portable::kDot;
}

u32 piece_bytes_of(const Interaction::Features& features) {
  const Matrix& rest = features.rest.matrix;
  return std::min(whole_piece_bytes(features.first.matrix),
                  rest.empty() ? KernelConfig::kVectorBytes : whole_piece_bytes(rest));
}

/// As many of a lane's neighbouring sums as the alignment allows. mma.sync's lanes can gather more.
u32 store_run_for(const Interaction& call, Instruction instruction) {
  const u32 allowed = piece_bytes_of(call.grad) / bytes_of(call.type);
  if (instruction != abi::portable::kMmaSync) return std::min(allowed, 4U);
  return allowed == 8 ? 8 : std::min(allowed, 2U);
}

/// Sizes are counted in 64 bits until they are known to fit.
bool fits(const KernelConfig& config, const Architecture& gpu) {
  const auto [rows, columns] = config.panel();
  const std::int64_t elements =
      std::int64_t{rows} * columns + (config.staged ? config.row_length() : 0);
  return elements <= gpu.shared_bytes &&
         std::cmp_less_equal(config.shared_bytes(), gpu.shared_bytes);
}

/// The least depth that cuts k into as few panels as `most` does.
u32 even_depth(const KernelConfig& config, u32 most) {
  const u32 k = std::max(config.k(), 1U);
  return round_up(ceil_div(k, ceil_div(k, most / config.step() * config.step())), config.step());
}

/// While a block has a warp for each patch, dim can pass through in panels with nothing read twice.
/// Failing that, the whole sample is one panel. Only failing that is the square tiled.
void tile_forward(KernelConfig& config, const Architecture& gpu) {
  const u32 features = config.packing.features;
  const u32 most_warps = KernelConfig::kMostThreads / config.instruction.lanes;
  const u32 side = features <= kSquare / 2 ? kSquare / 2 : kSquare;
  const auto in_panels = [&](u32 panels) {
    return even_depth(config, kPanelBytes / panels / config.tile.rows / config.element_bytes);
  };
  config.patch = {side, side};
  config.tile = {round_up(features, side), round_up(features, side)};
  config.depth = config.patches() <= most_warps ? in_panels(1)
                                                : round_up(std::max(config.k(), 1U), config.step());
  if (fits(config, gpu)) return;
  const u32 tile = (most_warps >= 16 ? 4 : 2) * kSquare;
  config.tile = {tile, tile};
  config.depth = in_panels(2);
}

/// The whole sample is one panel if it fits.
void tile_backward(KernelConfig& config, const Architecture& gpu) {
  const auto [features, dim, width, upper, diagonal] = config.packing;
  const u32 unit = config.instruction.columns * (config.store_run == 8 ? 2 : 1);
  const u32 rows = config.instruction.rows;
  // A wide patch picks fewer operands out of S. A narrow one puts more warps on a small sample, and
  // leaves registers for the diagonal.
  const u32 widest = diagonal || (features <= kSquare && config.element_bytes == 2) ? 64 : 128;
  config.patch = {rows, round_up(ceil_div(dim, ceil_div(dim, widest)), unit)};
  config.tile = {round_up(features, rows), round_up(dim, config.patch.columns)};
  config.depth = round_up(features, config.step());
  if (fits(config, gpu)) return;
  config.tile = {std::min(config.tile.rows, 8 * rows), config.patch.columns};
  config.depth = even_depth(config, kPanelBytes / config.tile.columns / config.element_bytes);
}

/// Each warp works out the sample's addresses again, which on a tiny one is much of the work.
u32 warps_for(const KernelConfig& config) {
  constexpr std::int64_t kWarpBytes = 2 << 10;
  const std::int64_t elements =
      std::int64_t{config.packing.features} * config.packing.dim + config.row_length();
  const u32 most = std::min<std::int64_t>(ceil_div(elements * config.element_bytes, kWarpBytes),
                                          KernelConfig::kMostThreads / config.instruction.lanes);
  return ceil_div(config.patches(), ceil_div(config.patches(), most));
}

/// Short-lived blocks even out the SMs, which makes an H100 up to a tenth faster than one wave of
/// persistent ones does. But it starts only one a nanosecond, so each should move a few KB.
u32 grid_for(const KernelConfig& config, std::int64_t batch, const Target& target) {
  constexpr std::int64_t kBlockBytes = 4 << 10;
  constexpr std::int64_t kBlocksPerSm = 32;
  const std::int64_t tasks = batch * config.tiles();
  const std::int64_t worthwhile = tasks / ceil_div(kBlockBytes, config.shared_bytes());
  return std::min({tasks, std::max(worthwhile, kBlocksPerSm * target.processors), kMaxGrid});
}

}  // namespace

InteractionChoice plan_interaction(const Interaction& call, const Target& target) {
  const Architecture& gpu = architecture_of(target);
  const Matrix& rest = call.x.rest.matrix;
  KernelConfig config{
      .packing = call.packing,
      .backward = call.backward,
      .instruction = instruction_for(call, gpu.maker),
      .element_bytes = static_cast<u32>(bytes_of(call.type)),
      .piece_bytes = piece_bytes_of(call.x),
      .contiguous = call.x.first.matrix.strides.column == 1 && rest.strides.column == 1,
      .store_run = 1};
  if (call.backward) config.store_run = store_run_for(call, config.instruction);
  call.backward ? tile_backward(config, gpu) : tile_forward(config, gpu);
  config.staged = config.tiles() == 1 && call.packed.matrix.strides.column == 1;
  config.staged = config.staged && fits(config, gpu);

  config.warps = warps_for(config);
  return {config, grid_for(config, call.batch, target)};
}

}  // namespace heddle::detail
