// The cost model, in cycles of an SM. The rates of the tensor cores and of shared memory are the
// hardware's. The constants are fitted to an H100, as docs/performance.md describes: they rank
// choices well, and predict times only roughly.

#include "plan/hopper_cost.hpp"

#include <algorithm>
#include <cmath>

#include "plan/overlapped.hpp"

namespace heddle::detail {
namespace {

using abi::ceil_div;
using namespace abi::hopper;
using KernelConfig = abi::hopper::Config;

constexpr double kCyclesPerMicrosecond = 1700;

// Starting.
constexpr double kLaunch = 1800;
constexpr double kSetUp = 957;  // Unless there is room for it beside the previous launch.
constexpr double kHeadStart = 300;
constexpr double kHeadStartBeside = 500;
constexpr double kCold = 600;
constexpr double kClusterSetUp = 77.5;  // For each further block.
constexpr double kFirstLoadByte = 0.02;
constexpr double kBlockStart = 7250;  // For blocks that follow others on an SM.
constexpr double kRepackLaunch = 1800;
constexpr double kRepackByte = 0.000877;

// The main loop.
constexpr double kLoadLatency = 1760;
constexpr double kBusyLatency = 306;
constexpr double kPortShare = 2.95;
constexpr double kBoxFloor = 107;
constexpr double kL2BytesPerCycle = 64.2;        // For each SM, when all of them load.
constexpr double kL2Misses = 0.37;               // The slowdown when the operands far exceed L2.
constexpr double kLoneBytesPerCycle = 180;       // For an SM that has L2 to itself.
constexpr double kUnsharedBytesPerCycle = 55.5;  // When neighbours load different steps of k.
constexpr double kOutsideDepthByte = 0.0845;
constexpr double kStraddleBytesPerCycle = 23.8;
constexpr double kMemoryReaders = 0.432;
constexpr double kAcrossBytes = 1.09;
constexpr double kPairedWrite = 1.06;
constexpr double kMulticastShare = 0.475;  // Of a shared operand's bytes, what a block pays for.
constexpr double kMulticastBytesPerCycle = 41.7;
constexpr double kNarrowLineLoad = 404;  // For each column, divided by the bytes in its lines.
constexpr double kSharedStall = 0.0515;  // For each cycle that wgmma reads shared memory.
constexpr double kPower = 0.11;          // The slowdown when the tensor cores of all SMs are busy.
constexpr double kSharing = 2.1;         // Two blocks on every SM.

// The epilogue.
constexpr double kStoreStart = 873;
constexpr double kStoreLine = 3.19;
constexpr double kElementStore = 0.0639;
constexpr double kElementLine = 4.71;
constexpr double kClusterCrowd = 1.87;
constexpr double kGroupBytesPerCycle = 21.5;
constexpr double kStoreByte = 0.000717;
constexpr double kPingPongExposed = 0.34;  // The share that the next main loop does not hide.
constexpr double kDeferredExposed = 0.97;
constexpr double kPairedExposed = 0.453;  // Where another block's main loop hides it.
constexpr double kLastStore = 0.415;      // After the last tile.
constexpr double kLastPingPongStore = 0.251;
constexpr double kLastWaveByte = 0.0116;  // All blocks write at once, and nothing hides it.

// Combining the parts of k.
constexpr double kMeeting = 171;
constexpr double kMeetingByte = 0.0291;
constexpr double kMeetingWaySum = 11;
constexpr double kTicket = 2260;
constexpr double kTicketByte = 0.05;
constexpr double kPartialByte = 0.0268;
constexpr double kSplitStall = 0.0357;  // Tiles that follow split ones start out of step.
constexpr double kSerialSum = 4;

// Memory.
constexpr double kMemoryBytesPerCycle = 1910;
constexpr double kMemoryWaveRereads = 0.0802;  // And in more than one wave.
constexpr double kMemoryWrite = 0.982;
constexpr double kMemoryWriteLineBytes = 2.65;
constexpr double kUnevenMost = 0.865;
constexpr double kUnevenPaired = 4;
constexpr double kNarrowShared = 0.57;
constexpr double kLoneRereads = 0.573;
constexpr double kBlocksStall = 1;
constexpr double kUneven = 0.12;  // Pairs of SMs share a port, and some pairs have two blocks.

double real(std::int64_t value) { return static_cast<double>(value); }

/// A choice's time, and the terms that make it up.
class Model {
 public:
  Model(const HopperChoice& choice, const Problem& problem, const Target& target)
      : choice_(choice), config_(choice.config), problem_(problem), target_(target) {}

  [[nodiscard]] double cycles() const {
    const double start =
        kLaunch +
        (choice_.streams_a() || choice_.streams_b() ? (beside_ ? kHeadStartBeside : kHeadStart)
                                                    : kCold + (beside_ ? 0 : kSetUp)) +
        kClusterSetUp * (choice_.cluster_blocks() - 1) + kFirstLoadByte * config_.stage_bytes();
    const double end = (config_.ping_pong ? kLastPingPongStore : kLastStore) * store() +
                       kLastWaveByte * tile_bytes() * busy_ / choice_.deal.cut.cluster_k;
    const double compute = block();
    const double mem = memory();
    return start + 0.5 * (overlapped(4, {compute, mem}) + overlapped(16, {compute, mem})) +
           combining() + end;
  }

 private:
  [[nodiscard]] double depth_bytes() const { return real(problem_.k()) * config_.a.element_bytes; }
  [[nodiscard]] double elements() const { return real(config_.a.extent) * config_.b.extent; }
  [[nodiscard]] double tile_bytes() const {
    return a_inside_ * b_inside_ * elements() * config_.d.element_bytes;
  }
  [[nodiscard]] double store_line_bytes() const {
    return config_.store_box().length * config_.d.element_bytes;
  }

  /// What a block pays for a stage of an operand, of which the share `inside` is in the matrix.
  static double load_bytes(const Operand& operand, double inside) {
    return operand.bytes() * inside * (operand.k_major ? 1 : kAcrossBytes) *
           (operand.sharers > 1 ? kMulticastShare : 1);
  }

  /// One stage of one tile.
  [[nodiscard]] double step() const {
    const double left = config_.left().extent;
    const double right = config_.right().extent;
    const double tensor_cores = left * right / 32;
    const double shared_reads = left + left * right / 64;

    const double multicast = config_.a.sharers > 1   ? config_.a.bytes() * a_inside_
                             : config_.b.sharers > 1 ? config_.b.bytes() * b_inside_
                                                     : 0;
    const double a_full = std::min(1.0, real(problem_.m()) / config_.a.extent);
    const double b_full = std::min(1.0, real(problem_.n()) / config_.b.extent);
    const double bytes = load_bytes(config_.a, a_full) + load_bytes(config_.b, b_full);
    const double k_outside = 1 - real(problem_.k()) / real(choice_.deal.steps * config_.a.depth());
    const double misses = kL2Misses * std::min(1.0, operand_bytes_ / real(4 * target_.l2_bytes));
    // Clusters crowd together, and gain nothing from idle SMs.
    const double l2 = bytes / kL2BytesPerCycle * (1 + misses) * density_;
    const double own_bytes = a_inside_ * config_.a.bytes() / config_.a.sharers +
                             b_inside_ * config_.b.bytes() / config_.b.sharers;
    const double unshared =
        config_.sharing.in_cluster ? own_bytes * density_ / kUnsharedBytesPerCycle
        : choice_.deal.straddles()
            ? own_bytes / kStraddleBytesPerCycle * std::min(1.0, 2 / share_.pieces)
            : 0;
    const double line_bytes = config_.right().line_bytes();
    const double narrow_lines = line_bytes < 128
                                    ? kNarrowLineLoad * right / line_bytes *
                                          (config_.right().sharers > 1 ? kNarrowShared : 1)
                                    : 0;

    const double boxes =
        config_.a.bytes() / config_.a.slab_bytes() + config_.b.bytes() / config_.b.slab_bytes();
    const double crowd =
        config_.blocks == 1 || beside_ ? (config_.blocks > 1 ? kBlocksStall : 1) : kSharing;
    const double throughput =
        crowd * overlapped(8, {tensor_cores, l2, unshared,
                               bytes / kLoneBytesPerCycle *
                                       (busy_ > 0.5 || multicast > 0 ? kPortShare : 1) +
                                   kOutsideDepthByte * k_outside * bytes,
                               multicast / kMulticastBytesPerCycle, narrow_lines});
    const double latency = (kLoadLatency + kBusyLatency * density_) / (config_.stages - 1);
    const double filled = real(choice_.deal.tiles * choice_.deal.steps) /
                          (share_.steps * real(clusters_) * choice_.deal.cut.cluster_k);
    return overlapped(8, {throughput, latency, kBoxFloor * boxes}) +
           crowd * (kSharedStall * shared_reads +
                    kPower * tensor_cores * busy_ * filled * a_inside_ * b_inside_);
  }

  [[nodiscard]] double store() const {
    const double bytes = elements() * config_.d.element_bytes;
    const double lines = bytes / store_line_bytes();
    return kStoreStart + (config_.d.by_tma ? kStoreByte * bytes + kStoreLine * lines
                                           : kElementStore * bytes + kElementLine * lines);
  }

  /// All of one block's tiles, but for the last store.
  [[nodiscard]] double block() const {
    const double serial = config_.sharing.serial
                              ? kSerialSum * config_.sums_per_thread() * choice_.deal.cut.split
                              : 0;
    const double main_loop = share_.steps / share_.pieces * step() + serial;
    const bool paired = config_.blocks > 1 && !beside_;
    const double exposed = config_.ping_pong ? kPingPongExposed
                           : paired          ? kPairedExposed
                                             : kDeferredExposed;
    const bool hides = config_.ping_pong || config_.defers_stores || paired;
    const double next =
        hides ? overlapped(4, {main_loop, store()}) + exposed * store() : main_loop + store();
    return main_loop +
           (share_.pieces - 1) * (next * (config_.sharing.in_grid ? 1 + kSplitStall : 1) +
                                  (choice_.persistent ? 0 : kBlockStart));
  }

  [[nodiscard]] double combining() const {
    const double bytes = 4 * elements();
    const double ways = choice_.deal.cut.cluster_k;
    const double partials = choice_.deal.partials();
    const double meeting =
        kMeeting + kMeetingByte * bytes + kMeetingWaySum * ways * config_.sums_per_thread();
    const double ticket = kTicket + bytes / ways * (kTicketByte + kPartialByte * partials);
    return (ways > 1 ? share_.pieces * meeting : 0) +
           (partials > 0
                ? ticket * (choice_.deal.straddles()
                                ? 1.5
                                : real(ceil_div(std::int64_t{choice_.deal.split.runs}, clusters_)))
                : 0);
  }

  /// The whole problem's traffic to and from memory.
  [[nodiscard]] double memory() const {
    const bool waves = share_.pieces > 1 && problem_.batch() == 1;
    const auto reads = [&](std::int64_t lines, abi::u32 readers) {
      return real(lines) *
             (1 + (readers > 1 ? kMemoryReaders * std::log2(std::min(readers, 16U)) *
                                         (choice_.cluster_blocks() == 1 ? kLoneRereads : 1) +
                                     (waves ? kMemoryWaveRereads : 0)
                               : 0));
    };
    const double lines =
        reads(problem_.m(), choice_.order.columns) + reads(problem_.n(), choice_.order.rows);
    const double written = real(problem_.m() * problem_.n()) * config_.d.element_bytes *
                           (kMemoryWrite + kMemoryWriteLineBytes / store_line_bytes()) *
                           (config_.blocks > 1 ? kPairedWrite : 1);
    const double pairs = target_.processors / 2.0;
    const double load = std::max(real(clusters_ * choice_.cluster_blocks()) / pairs, 1.0);
    const double uneven =
        std::min(std::ceil(load) / load - 1, kUnevenMost) * (load > 2 ? kUnevenPaired : 1);
    return (real(problem_.batch()) * (lines * depth_bytes() + written)) / kMemoryBytesPerCycle *
           (1 + uneven * kUneven) *
           overlapped(8, {1, density_ / busy_ * 13.5 / kGroupBytesPerCycle});
  }

  const HopperChoice& choice_;
  const KernelConfig& config_;
  const Problem& problem_;
  const Target& target_;
  std::int64_t sms_ = sms_for_clusters(choice_.cluster_blocks(), target_);
  std::int64_t clusters_ = std::max<std::int64_t>(
      std::min<std::int64_t>(choice_.grid, sms_* config_.blocks) / choice_.cluster_blocks(), 1);
  Share share_ = choice_.deal.share_of(clusters_);
  bool beside_ = 2 * std::int64_t{choice_.grid} <= sms_ * config_.blocks;
  double busy_ = std::min(real(clusters_ * choice_.cluster_blocks()) / target_.processors, 1.0);
  double density_ =
      std::min(busy_ * (choice_.cluster_blocks() > 1 && !beside_ ? kClusterCrowd : 1), 1.0);
  double a_inside_ = real(problem_.m()) / choice_.order.rows / config_.a.extent / config_.b.sharers;
  double b_inside_ =
      real(problem_.n()) / choice_.order.columns / config_.b.extent / config_.a.sharers;
  double operand_bytes_ = real(problem_.m() + problem_.n()) * depth_bytes();
};

}  // namespace

// A cluster lies within one group of SMs. Cards differ, but all groups except one have 16 or 18.
std::int64_t sms_for_clusters(abi::u32 size, const Target& target) {
  if (size <= 2) return target.processors;
  return std::int64_t{std::max(target.processors / 16 - 1, 1)} * (16 / size * size);
}

double estimate_microseconds(const HopperChoice& choice, const Routes& routes,
                             const Problem& problem, const Target& target) {
  const double launches = (routes.a.scratch_offset ? 1 : 0) + (routes.b.scratch_offset ? 1 : 0);
  const double repack =
      launches * kRepackLaunch + kRepackByte * static_cast<double>(routes.scratch_bytes);
  return (repack + Model{choice, problem, target}.cycles()) / kCyclesPerMicrosecond;
}

}  // namespace heddle::detail
