// The cost model, in cycles of an SM. The rates of the tensor cores and of shared memory are the
// hardware's. The constants are fitted to an H100, as docs/performance.md describes: they rank
// choices well, and predict times only roughly.

#include "plan/hopper_cost.hpp"

#include <algorithm>

#include "plan/overlapped.hpp"

namespace heddle::detail {
namespace {

using abi::ceil_div;
using namespace abi::hopper;
using KernelConfig = abi::hopper::Config;

constexpr double kCyclesPerMicrosecond = 1700;
constexpr double kLaunch = 1820;

// The main loop.
constexpr double kLoadLatency = 1970;
constexpr double kL2BytesPerCycle = 64.4;  // For each SM, when all of them load.
constexpr double kL2Misses = 0.3;          // The slowdown when the operands far exceed L2.
constexpr double kMulticastShare = 0.642;  // Of a shared operand's bytes, what a block pays for.
constexpr double kMulticastBytesPerCycle = 47.2;
constexpr double kNarrowLineLoad = 354;  // For each column, divided by the bytes in its lines.
constexpr double kSharedStall = 0.224;   // For each cycle that wgmma reads shared memory.
constexpr double kLoadStall = 0.00083;   // For each byte loaded.

// The epilogue.
constexpr double kStoreStart = 750;
constexpr double kStoreByte = 0.024;
constexpr double kStoreLineBytes = 77;      // What each line of a store costs, as if in bytes.
constexpr double kPingPongExposed = 0.293;  // The share that the next main loop does not hide.
constexpr double kDeferredExposed = 0.732;
constexpr double kLastStoreExposed = 0.661;  // The further share after the last tile.
constexpr double kLastWaveByte = 0.047;      // All blocks write at once, and nothing hides it.

// Memory.
constexpr double kMemoryBytesPerCycle = 1970;
constexpr double kMemoryRereads = 0.311;  // When more than one cluster reads an operand.
constexpr double kMemoryWriteCost = 1.84;

double real(std::int64_t value) { return static_cast<double>(value); }

double depth_bytes(const Problem& problem) { return real(bytes_of(problem.a.type, problem.k())); }

double tile_bytes(const KernelConfig& config) {
  return real(config.a.extent) * config.b.extent * config.d.element_bytes;
}

/// One stage of one tile. `busy` is the share of the SMs that have a block.
double step_cycles(const KernelConfig& config, const Problem& problem, const Target& target,
                   double busy) {
  const double left = config.left().extent;
  const double right = config.right().extent;
  const double tensor_cores = left * right / 32;
  const double shared_reads = left + left * right / 64;

  const double multicast = config.a.sharers > 1   ? config.a.bytes()
                           : config.b.sharers > 1 ? config.b.bytes()
                                                  : 0;
  const double bytes = config.stage_bytes() - (1 - kMulticastShare) * multicast;
  const double operand_bytes = real(problem.m() + problem.n()) * depth_bytes(problem);
  const double misses = kL2Misses * std::min(1.0, operand_bytes / real(4 * target.l2_bytes));
  // Clusters crowd together, and gain nothing from idle SMs.
  const double l2 = bytes / kL2BytesPerCycle * (1 + misses) * (multicast > 0 ? 1 : busy);
  const double line_bytes = config.right().line_bytes();
  const double narrow_lines = line_bytes < 128 ? kNarrowLineLoad * right / line_bytes : 0;

  return overlapped(8, {tensor_cores, l2, multicast / kMulticastBytesPerCycle, narrow_lines,
                        kLoadLatency / (config.stages - 1)}) +
         kSharedStall * shared_reads + kLoadStall * bytes;
}

/// All of one block's tiles.
double block_cycles(const KernelConfig& config, double tiles, double main_loop) {
  const double line_bytes = config.store_box().length * config.d.element_bytes;
  const double store =
      kStoreStart + kStoreByte * tile_bytes(config) * (1 + kStoreLineBytes / line_bytes);
  if (!config.ping_pong && !config.defers_stores) return tiles * (main_loop + store);
  const double exposed = config.ping_pong ? kPingPongExposed : kDeferredExposed;
  return tiles * (overlapped(4, {main_loop, store}) + exposed * store) + kLastStoreExposed * store;
}

/// The whole problem's traffic to and from memory.
double memory_cycles(const HopperChoice& choice, const Problem& problem) {
  const auto reads = [](std::int64_t lines, abi::u32 readers) {
    return real(lines) * (readers > 1 ? 1 + kMemoryRereads : 1);
  };
  const double lines =
      reads(problem.m(), choice.order.columns) + reads(problem.n(), choice.order.rows);
  const double written = real(problem.m() * problem.n()) * choice.config.d.element_bytes;
  return real(problem.batch()) * (lines * depth_bytes(problem) + kMemoryWriteCost * written) /
         kMemoryBytesPerCycle;
}

}  // namespace

double estimate_microseconds(const HopperChoice& choice, const Problem& problem,
                             const Target& target) {
  const KernelConfig& config = choice.config;
  const double busy = real(choice.grid) / target.processors;
  const double waves = real(
      ceil_div(problem.batch() * choice.order.size(), choice.grid / config.tile().cluster_size()));
  const double main_loop =
      real(ceil_div(problem.k(), config.a.depth())) * step_cycles(config, problem, target, busy);
  const double compute =
      block_cycles(config, waves, main_loop) + kLastWaveByte * tile_bytes(config) * busy;
  return (kLaunch + overlapped(4, {compute, memory_cycles(choice, problem)})) /
         kCyclesPerMicrosecond;
}

}  // namespace heddle::detail
