// The cost model, in cycles of an SM. The tensor cores' and shared memory's rates are the
// hardware's. The other constants are a least-squares fit to an H100; docs/performance.md says how.

#include "plan/hopper_cost.hpp"

#include <cmath>
#include <initializer_list>

namespace heddle::detail {
namespace {

using abi::ceil_div;
using namespace abi::hopper;
using KernelConfig = abi::hopper::Config;

constexpr double kCyclesPerMicrosecond = 1700;
constexpr double kLaunch = 2450;
constexpr double kClusterLaunch = 232;
constexpr double kLoadLatency = 1900;
constexpr double kL2BytesPerCycle = 70;   // For each SM, when all of them load.
constexpr double kL2Misses = 0.18;        // The slowdown when the operands far exceed L2.
constexpr double kMulticastShare = 0.75;  // What a shared operand costs a block.
constexpr double kSharedStall = 0.152;    // For each cycle that wgmma reads shared memory.
constexpr double kLoadStall = 0.00153;    // For each byte loaded.
constexpr double kNarrowLineLoad = 11.6;  // For each column, in lines of 32 bytes.
constexpr double kHalfLineStall = 1.06;   // For each column, in lines of 64 bytes.
constexpr double kStoreStart = 531;
constexpr double kStoreChunk = 28;
constexpr double kStoreElement = 0.0284;
constexpr double kStoreLineBytes = 89;  // What each line of a store costs, as if in bytes.
constexpr double kStoreExposed = 0.3;   // The share that ping-pong does not hide,
constexpr double kStoreTail = 0.7;      // and the further share after the last tile.
constexpr double kMemoryBytesPerCycle = 2310;
constexpr double kMemoryRereads = 0.1;  // When more than one cluster reads an operand.
constexpr double kMemoryWriteCost = 1.47;

double real(std::int64_t value) { return static_cast<double>(value); }

/// The time of things that overlap: their longest, or more if they are close. Higher is sharper.
double overlapped(double sharpness, std::initializer_list<double> times) {
  double sum = 0;
  for (const double time : times) sum += std::pow(time, sharpness);
  return std::pow(sum, 1 / sharpness);
}

/// One stage of one tile.
double step_cycles(const HopperChoice& choice, const Problem& problem, const Target& target) {
  const KernelConfig& config = choice.config;
  const double left = config.left().extent;
  const double right = config.right().extent;
  const double tensor_cores = left * right / 32;
  const double shared_reads = left + left * right / 64;

  const auto loaded = [](const Operand& operand) {
    return operand.bytes() * (operand.sharers > 1 ? kMulticastShare : 1);
  };
  const double bytes = loaded(config.a) + loaded(config.b);
  const double operand_bytes = real(problem.m() + problem.n()) * real(problem.k()) * kElementBytes;
  const double misses = kL2Misses * std::min(1.0, operand_bytes / real(4 * target.l2_bytes));
  const double l2 = bytes / kL2BytesPerCycle * (1 + misses) * choice.grid / target.processors;
  const abi::u32 line_bytes = config.right().line_bytes();

  return overlapped(8, {tensor_cores, l2, kLoadLatency / (config.stages - 1),
                        line_bytes == 32 ? kNarrowLineLoad * right : 0}) +
         kSharedStall * shared_reads + kLoadStall * bytes +
         (line_bytes == 64 ? kHalfLineStall * right : 0);
}

/// The epilogue of one tile.
double store_cycles(const KernelConfig& config) {
  const double chunks =
      real(config.consumer_rows() / kMmaRows * config.right().extent / config.chunk_columns());
  const double bytes = real(config.a.extent) * config.b.extent * config.d.element_bytes;
  const double line_bytes = config.store_box().length * config.d.element_bytes;
  return kStoreStart + kStoreChunk * chunks +
         kStoreElement * bytes / 2 * (1 + kStoreLineBytes / line_bytes);
}

/// The whole problem's traffic to and from memory.
double memory_cycles(const HopperChoice& choice, const Problem& problem) {
  const auto reads = [](std::int64_t lines, abi::u32 readers) {
    return real(lines) * (readers > 1 ? 1 + kMemoryRereads : 1);
  };
  const double lines =
      reads(problem.m(), choice.order.columns) + reads(problem.n(), choice.order.rows);
  const double written = real(problem.m() * problem.n()) * choice.config.d.element_bytes;
  return real(problem.batch()) *
         (lines * real(problem.k()) * kElementBytes + kMemoryWriteCost * written) /
         kMemoryBytesPerCycle;
}

}  // namespace

double estimate_microseconds(const HopperChoice& choice, const Problem& problem,
                             const Target& target) {
  const KernelConfig& config = choice.config;
  const abi::u32 cluster_size = config.tile().cluster_size();
  const double waves =
      real(ceil_div(problem.batch() * choice.order.size(), choice.grid / cluster_size));
  const double main_loop =
      real(ceil_div(problem.k(), kTileK)) * step_cycles(choice, problem, target);
  const double store = store_cycles(config);
  const double compute =
      config.ping_pong
          ? waves * (overlapped(4, {main_loop, store}) + kStoreExposed * store) + kStoreTail * store
          : waves * (main_loop + store);
  const double launch = kLaunch + (cluster_size > 1 ? kClusterLaunch : 0);
  return (launch + overlapped(4, {compute, memory_cycles(choice, problem)})) /
         kCyclesPerMicrosecond;
}

}  // namespace heddle::detail
