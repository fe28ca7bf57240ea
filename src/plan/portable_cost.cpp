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
using abi::ceil_div;
using abi::u32;
using KernelConfig = abi::portable::Config;

constexpr double kSharedBytesPerCycle = 128;
constexpr double kL2BytesPerCycle = 45;
constexpr double kPieceCycles = 0.05;  // Of issuing, for each piece that a thread copies.
constexpr double kLoadLatency = 900;
constexpr double kBarrier = 60;
constexpr double kTileStart = 2500;
constexpr double kStoreByte = 0.05;

/// On one of a processor's four schedulers.
double instruction_cycles(const KernelConfig& config) {
  if (config.instruction == kFma) return 17;
  if (config.instruction == kMfma) return 32;
  return config.a.element_bytes == 8 ? 32 : 12.5;
}

u32 registers_of(const Operand& operand, u32 threads) {
  const u32 pieces = operand.pieces() / threads;
  return operand.transfer == Transfer::registers ? pieces * (ceil_div(operand.piece_bytes, 4) + 1)
                                                 : pieces / 2;
}

}  // namespace

u32 registers_of(const KernelConfig& config, const Problem& problem) {
  constexpr u32 kIndices = 40;
  const u32 sums = config.blocks_down() * config.blocks_across() *
                   config.instruction.sums_per_lane() * (config.a.element_bytes == 8 ? 2 : 1);
  const u32 slices = config.ping_pong ? config.slices() : 2;
  const u32 main_loop = slices * 4 * (config.blocks_down() + config.blocks_across()) +
                        registers_of(config.a, config.threads()) +
                        registers_of(config.b, config.threads());
  const u32 epilogue = sums / config.blocks_down() * (problem.epilogue.reads_tensors() ? 2 : 1);
  return sums + std::max(main_loop, epilogue) + kIndices;
}

double estimate_cycles(const PortableChoice& choice, const Problem& problem, const Target& target) {
  const KernelConfig& config = choice.config;
  const auto tiles = static_cast<double>(
      ceil_div(problem.batch() * choice.order.size(), std::min(target.processors, choice.grid)));
  const u32 by_registers = 2048 / abi::round_up(registers_of(config, problem), 8) / config.warps();
  const u32 by_shared = architecture_of(target).shared_bytes / config.shared_bytes();
  const double resident = std::min<double>(std::min(by_registers, by_shared), tiles);

  // One stage of one tile: for one warp, and then with all of the processor's units at work.
  const double multiply =
      config.slices() * config.blocks_down() * config.blocks_across() * instruction_cycles(config);
  const double copy = kPieceCycles * (config.a.pieces() + config.b.pieces());
  const double read = config.slices() * (config.blocks_down() + config.blocks_across()) *
                      config.instruction.lanes * (config.instruction == kFma ? 8 : 16);
  const double busy =
      overlapped(4, {multiply * config.warps() / 4 + copy,
                     (read * config.warps() + config.stage_bytes()) / kSharedBytesPerCycle,
                     config.stage_bytes() / kL2BytesPerCycle});
  const double alone =
      overlapped(4, {std::max(busy, multiply) + kBarrier, kLoadLatency / (config.stages - 1)});

  const auto steps = static_cast<double>(ceil_div(problem.k(), config.a.depth));
  const double store =
      kStoreByte * static_cast<double>(bytes_of(problem.d.type, config.a.extent * config.b.extent));
  return overlapped(8, {tiles * (steps * busy + store),
                        std::ceil(tiles / resident) * (kTileStart + steps * alone + store)});
}

}  // namespace heddle::detail
