// The cost model, in cycles of a processor. Its constants are fitted to an H100, and serve for
// every GPU: they only rank choices.

#include "plan/portable_cost.hpp"

#include <algorithm>

#include "core/architecture.hpp"
#include "core/types.hpp"
#include "plan/overlapped.hpp"

namespace heddle::detail {
namespace {

using namespace abi::portable;
using abi::u32;
using KernelConfig = abi::portable::Config;

// What a stage costs. The card is short of power, so these add up even where they overlap.
constexpr double kBarrier = 34;
constexpr double kLoadPiece = 0.081;
constexpr double kRaggedPiece = 0.84;
constexpr double kStorePiece = 0.069;  // From registers to shared memory.
constexpr double kReadByte = 0.0031;
constexpr double kWidenElement = 0.05;  // Not fitted.

constexpr double kLoadLatency = 1080;
constexpr double kLoneBlock = 1.036;  // With no other to fill its gaps.
constexpr double kBlockStart = 1630;  // For blocks that do not stay.
constexpr double kStoreByte = 0.059;
constexpr double kMemoryBytesPerCycle = 2600;

// A split k.
constexpr double kStraddling = 1.18;  // Such runs load different steps, and share little in L2.
constexpr double kTicket = 2500;
constexpr double kPartial = 400;
constexpr double kPartialSum = 0.016;

/// On one of a processor's four schedulers. MFMA's is AMD's figure for 16-bit types.
double instruction_cycles(const KernelConfig& config) {
  if (config.instruction == kFma) return 14.1;
  if (config.instruction == kMfma) return 32;
  return config.a.element_bytes == 8 ? 19.7 : 6.57;
}

/// Stages take their room from L1, but with two, a step waits for copies that it has just begun.
double stage_factor(const KernelConfig& config) {
  const bool bunched = config.stages == 2 && config.transfer == Transfer::async;
  return bunched ? 1.1 : 1 + 0.0095 * config.stages;
}

double copy_cycles(const Operand& operand, const KernelConfig& config) {
  const u32 stores = operand.transposes() ? operand.extent * operand.depth : operand.pieces();
  return (operand.ragged ? kRaggedPiece : kLoadPiece) * operand.pieces() +
         (operand.widens() ? kWidenElement * operand.extent * operand.depth : 0) +
         (config.transfer == Transfer::registers ? kStorePiece * stores : 0);
}

/// Pieces need addresses while they are under way, and narrow ones are many at a time.
u32 registers_of(const Operand& operand, const KernelConfig& config) {
  const u32 pieces = operand.pieces() / config.threads();
  if (operand.packed_depth != 0) return std::max(pieces, 1U) * 10 + 36;
  if (config.transfer == Transfer::async)
    return operand.piece_bytes == 16 ? pieces : pieces * 3 / 2;
  const u32 taken_apart =
      operand.transposes() || operand.widens() ? operand.piece_bytes / operand.stored_bytes : 0;
  if (operand.ragged) return pieces * 11 + 12 + taken_apart;
  return pieces * std::max(operand.piece_bytes / 4 + 1, 4U) + taken_apart;
}

/// What a warp reads for each slice.
u32 operand_blocks(const KernelConfig& config) {
  const u32 of_b = config.swap ? config.blocks_down() : config.blocks_across();
  return config.blocks_down() + config.blocks_across() + (config.halves - 1) * of_b;
}

u32 wanted_registers(const KernelConfig& config, const Problem& problem) {
  const u32 others = !problem.epilogue.only_scales() ? 60 : problem.a.type == Type::tf32 ? 48 : 40;
  const u32 sums = config.halves * config.blocks_down() * config.blocks_across() *
                   config.instruction.sums_per_lane() * (config.a.element_bytes == 8 ? 2 : 1);
  const u32 slices = config.ping_pong ? config.slices() : 2;
  const u32 splitting = config.sharing.serial ? sums + 16 : config.sharing.in_grid ? 32 : 0;
  // A span's products, and the addresses and values of their scales.
  const u32 scaling = config.scaling.by_span() ? sums + 12 * operand_blocks(config) : 0;
  const u32 groups = config.grouping != abi::Grouping::none ? 8 : 0;
  return sums + splitting + scaling + groups + slices * 4 * operand_blocks(config) +
         registers_of(config.a, config) + config.halves * registers_of(config.b, config) + others;
}

}  // namespace

// The smallest tiles are allowed whatever they spill, so that every call has a plan.
u32 registers_of(const KernelConfig& config, const Problem& problem) {
  const u32 wanted = wanted_registers(config, problem);
  return config.blocks_down() * config.blocks_across() <= 2 ? std::min(wanted, kMostRegisters)
                                                            : wanted;
}

bool spills(const KernelConfig& config, const Problem& problem) {
  return wanted_registers(config, problem) > kMostRegisters;
}

u32 blocks_per_processor(const KernelConfig& config, const Problem& problem, const Target& target) {
  constexpr u32 kRegistersPerLane = 2048;  // Of all the warps on a processor.
  return std::min(
      kRegistersPerLane / abi::round_up(registers_of(config, problem), 8) / config.warps(),
      architecture_of(target).shared_bytes / config.shared_bytes());
}

double estimate_cycles(const PortableChoice& choice, const Problem& problem, const Target& target) {
  const KernelConfig& config = choice.config;
  const std::int64_t processors = std::min(target.processors, choice.grid);
  const Share of_processor = choice.deal.share_of(processors);
  const Share of_block =
      choice.deal.share_of(std::min<std::int64_t>(processors * choice.blocks, choice.grid));

  // One stage of one tile: among enough other blocks to keep the processor busy, and alone.
  const u32 blocks = config.halves * config.blocks_down() * config.blocks_across();
  const u32 read_bytes = config.instruction.lanes * (config.instruction == kFma ? 8 : 16);
  const double slice =
      blocks * instruction_cycles(config) / 4 + kReadByte * operand_blocks(config) * read_bytes;
  const double busy = (slice * config.slices() * config.warps() + copy_cycles(config.a, config) +
                       config.halves * copy_cycles(config.b, config) + kBarrier) *
                      stage_factor(config);
  const bool async = config.transfer == Transfer::async;
  const double alone = overlapped(4, {kLoneBlock * busy * 4 / std::min(config.warps(), 4U),
                                      kLoadLatency / (async ? config.stages - 1 : 1)});

  const double store =
      kStoreByte * static_cast<double>(bytes_of(problem.d.type, config.a.extent * config.b.extent));
  const double apart = choice.deal.straddles() ? kStraddling : 1;
  const double compute =
      overlapped(16, {of_processor.steps * busy * apart + of_processor.pieces * store,
                      of_block.steps * alone * apart + of_block.pieces * store});
  const double memory = static_cast<double>(problem.batch()) *
                        static_cast<double>(problem.mean_k()) *
                        static_cast<double>(config.a.stored_bytes * problem.m() +
                                            config.halves * config.b.stored_bytes * problem.n()) /
                        kMemoryBytesPerCycle;
  const double partials = choice.deal.partials();
  const double combine =
      partials > 0
          ? kTicket + partials * (kPartial + kPartialSum * config.a.extent * config.b.extent)
          : 0;
  return overlapped(4, {compute, memory}) + combine +
         (choice.blocks > 1 ? of_block.pieces * kBlockStart : 0);
}

}  // namespace heddle::detail
