// The cost model, in cycles of an SM. The rates of the tensor cores and of shared memory are the
// hardware's. The constants are fitted to an H100, as docs/performance.md describes: they rank
// choices well, and predict times only roughly.

#include "plan/hopper_cost.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "plan/hopper_epilogue.hpp"
#include "plan/overlapped.hpp"

namespace heddle::detail {
namespace {

using abi::ceil_div;
using namespace abi::hopper;
using KernelConfig = abi::hopper::Config;

// Starting.
constexpr double kLaunch = 976;
constexpr double kSetUp = 319;           // Unless there is room for it beside the previous launch.
constexpr double kStreamingSetUp = 849;  // The same, where that room buys a longer head start.
constexpr double kNoHeadStart = 664;
constexpr double kClusterSetUp = 184;  // For each further block.
constexpr double kFirstLoadByte = 0.0161;
constexpr double kBlockStart = 3610;  // For blocks that follow others on an SM.

// Loading a stage.
constexpr double kLoadLatency = 1970;
constexpr double kBox = 93.5;                // A producer issues one at a time.
constexpr double kLoneBytesPerCycle = 283;   // For an SM whose neighbour is idle.
constexpr double kPortBytesPerCycle = 58.8;  // When both use their port.
constexpr double kL2BytesPerCycle = 82.4;    // For each SM, when all of them load.
constexpr double kL2Misses = 0.823;          // The slowdown when the operands far exceed L2.
constexpr double kClusterCrowding = 1.87;  // Clusters pack together, and gain little from idle SMs.
constexpr double kWayBytesPerCycle = 55.2;       // Where neighbours load different steps of k,
constexpr double kStraddleBytesPerCycle = 11.1;  // and where all blocks do.
constexpr double kMulticastShare = 0.373;  // Of a shared operand's bytes, what a block pays for.
constexpr double kMulticastBytesPerCycle = 42.7;
constexpr double kZeroFillByte = 0.0468;  // Past the end of k.
constexpr double kNarrowLineLoad = 395;   // For each column, divided by the bytes in its lines.

// Multiplying it. The card is short of power, so these add up when all SMs are busy.
constexpr double kTensorPower = 0.052;
constexpr double kSharedPower = 0.208;  // For each cycle that wgmma reads shared memory.
constexpr double kTwoBlocks = 3.48;     // The slowdown of each.
// Each chunk reads all of the other operand again, so a cluster had better share that one.
constexpr double kClusterAcrossChunks = 1.01;

// Steps by hand. A turn is a run of wgmmas that a consumer then waits for.
constexpr double kDrain = 158;         // From a turn's last wgmma to the next turn's first.
constexpr double kPromote = 2.72;      // For each sum,
constexpr double kScaleEach = 1.5;     // and so many times that where each column has its scale.
constexpr double kConvert = 199;       // Of a block of weights, for its own consumer,
constexpr double kConvertIssue = 152;  // and for all the warps that share its scheduler.
constexpr double kShortLine = 1.28;    // Of packed weights, which TMA takes 64 bytes at a time.
constexpr double kTurnPower = 62.7;
constexpr double kSparseBlockPower = 105;
constexpr double kPorterCluster = 1.06;  // Peers wait for each other's porters too.
constexpr double kByHandStages = 0.81;   // Of the power, with fewer than five stages.

// Groups of rows stream their B, and clusters then fall out of step with its other readers.
constexpr double kGroupCluster = 0.35;  // For groups of one tile's rows. Not fitted.

// The epilogue.
constexpr double kStoreStart = 1530;
constexpr double kStoreLine = 2.63;
constexpr double kElementStoreByte = 0.0466;
constexpr double kElementStoreLine = 5;
constexpr double kPingPongExposed = 0.368;  // The share that the next main loop does not hide.
constexpr double kTwoBlocksExposed = 0.407;
constexpr double kLastCooperativeStore = 0.983;  // The share after the last tile.
constexpr double kLastPingPongStore = 0.669;
constexpr double kLastWaveByte = 0.0876;  // All blocks write at once, and nothing hides it.

// What an expression adds to that. One warp takes it alone, so latencies count.
constexpr double kInstruction = 0.759;  // For each of a thread's values,
constexpr double kBothConsumers = 4.6;  // and the slowdown when two warps share a scheduler.
constexpr double kChunk = 391;
constexpr double kChunkReduction = 76.8;
constexpr double kAcrossRows = 55;  // For each value that lanes join across rows, with its fold.
constexpr double kRefill = 530;     // Of a slot.
constexpr double kInstructionPower = 0.00385;  // For each element.
constexpr double kStagedLine = 1.38;           // By which the main loop's loads are held up.
constexpr double kCrowdedLatency = 294;        // Of those loads, while staged tensors move too.
constexpr double kBurstByte = 0.102;  // Cooperative consumers of all blocks move theirs at once.

// Combining the parts of k.
constexpr double kMeeting = 39.2;
constexpr double kMeetingByte = 0.0684;
constexpr double kMeetingSum = 8.47;  // For each way, and each of a thread's sums.
constexpr double kTicket = 3760;
constexpr double kTicketByte = 0.0501;
constexpr double kPartialByte = 0.027;
constexpr double kSplitStall = 0.0422;  // Tiles that follow split ones start out of step.

// Memory.
constexpr double kMemoryBytesPerCycle = 2640;
constexpr double kClusterRereads = 0.606;  // For each doubling of an operand's readers.
constexpr double kLoneRereads = 0.23;
constexpr double kWaveRereads = 0.134;    // If they are in more than one wave.
constexpr double kPartialTraffic = 2.23;  // The partial sums of a split k go out and come back.
constexpr double kWriteByte = 1.27;
constexpr double kTwoBlocksWrite = 1.17;
constexpr double kUnevenPorts = 0.0521;    // Where some ports serve more blocks than others,
constexpr double kUnevenSms = 0.186;       // and where some SMs do.
constexpr double kErratic = 0.0272;        // Beside another launch, blocks may be placed badly,
constexpr double kErraticShared = 0.0609;  // also where they share SMs.
constexpr double kLoneBlocks = 3.66;       // Outside clusters, both are so many times worse.
constexpr double kCrowdedMemory = 0.905;   // A group of SMs cannot take all of memory's bandwidth.

// Not fitted. Where the input sets the pace, the last chunk's tiles count for more than the others.
constexpr double kPacedTile = 4;

double real(std::int64_t value) { return static_cast<double>(value); }

/// A choice's time, and the terms that make it up.
class Model {
 public:
  Model(const HopperChoice& choice, const Problem& problem, const Target& target)
      : choice_(choice),
        config_(choice.config),
        deal_(choice.deal),
        problem_(problem),
        target_(target) {}

  [[nodiscard]] double cycles() const {
    // What follows the last step overlaps nothing. Whole tiles follow a stream's runs.
    const bool ends_whole = std::cmp_less(deal_.split.tiles, deal_.tiles);
    const double tickets = ticket() * real(ceil_div(std::int64_t{deal_.split.runs}, clusters_));
    const double compute =
        tiles() * (lies_across_chunks() ? kClusterAcrossChunks : 1) + (ends_whole ? tickets : 0);
    const double traffic = memory();
    const double end = (ends_whole ? 0 : tickets) + meeting() + last_store();
    return start() + (overlapped(4, {compute, traffic}) + overlapped(16, {compute, traffic})) / 2 +
           end;
  }

  [[nodiscard]] double one_tile() const { return real(deal_.steps) * step(); }

 private:
  [[nodiscard]] bool streams() const { return choice_.streams_a() || choice_.streams_b(); }
  [[nodiscard]] bool lies_across_chunks() const {
    const abi::Signalling kind = config_.signalling;
    return kind.any() && (kind.of_columns ? config_.b : config_.a).sharers > 1;
  }
  [[nodiscard]] double elements() const { return real(config_.a.extent) * config_.b.extent; }
  [[nodiscard]] double sums() const { return config_.halves * elements(); }
  /// Of a row of A, or a column of B.
  [[nodiscard]] double line_bytes(const Operand& operand) const {
    return real(problem_.mean_k()) * operand.depth_bytes / operand.depth();
  }

  [[nodiscard]] double start() const {
    const double set_up = beside_ ? 0 : streams() ? kStreamingSetUp : kSetUp;
    return kLaunch + set_up + (streams() ? 0 : kNoHeadStart) +
           kClusterSetUp * (choice_.cluster_blocks() - 1) + kFirstLoadByte * config_.stage_bytes();
  }

  /// What a block pays for a stage of an operand, in bytes.
  static double paid_bytes(const Operand& operand, std::int64_t extent) {
    return real(std::min<std::int64_t>(operand.extent, extent)) * operand.depth_bytes *
           (operand.sharers > 1 ? kMulticastShare : 1);
  }

  /// The slowest of the paths that a stage takes.
  [[nodiscard]] double loading() const {
    const double a = a_inside_ * config_.a.bytes();
    const double b = b_inside_ * config_.halves * config_.b.bytes();
    const double multicast = config_.a.sharers > 1 ? a : config_.b.sharers > 1 ? b : 0;
    const double issued = a / config_.a.sharers + b / config_.b.sharers;
    const double paid =
        paid_bytes(config_.a, problem_.m()) + config_.halves * paid_bytes(config_.b, problem_.n());

    const double zeros = 1 - real(problem_.mean_k()) / real(deal_.steps * config_.a.depth());
    const double port =
        paid / (busy_ > 0.5 || multicast > 0 ? kPortBytesPerCycle : kLoneBytesPerCycle) +
        paid * zeros * kZeroFillByte;
    const double operands = real(problem_.m()) * line_bytes(config_.a) +
                            real(config_.halves * problem_.n()) * line_bytes(config_.b);
    const double misses = kL2Misses * std::min(1.0, operands / real(4 * target_.l2_bytes));
    const double l2 = paid / kL2BytesPerCycle * (1 + misses) * density_;
    const double unshared = config_.sharing.in_cluster ? issued * density_ / kWayBytesPerCycle
                            : deal_.straddles()
                                ? issued / kStraddleBytesPerCycle * std::min(1.0, 2 / share_.pieces)
                                : 0;
    const Operand right = config_.right();
    const double narrow = right.line_bytes() < 128
                              ? kNarrowLineLoad * right.extent / right.line_bytes() / right.sharers
                              : 0;
    const Operand left = config_.left();
    const double short_lines =
        left.depth_bytes < 128 ? kShortLine * blocks_of_sums() * kMmaRows : 0;
    return overlapped(
        8, {port, l2, unshared, multicast / kMulticastBytesPerCycle, narrow, short_lines});
  }

  [[nodiscard]] double blocks_of_sums() const {
    return real(config_.halves * config_.left().extent / kMmaRows);
  }
  /// In a stage, of all consumers.
  [[nodiscard]] double turns() const {
    if (!config_.steps_by_hand()) return 0;
    return config_.packing.form == abi::Form::sparse ? config_.consumers_per_tile()
                                                     : blocks_of_sums() * config_.spans();
  }

  /// A consumer's conversions, wgmmas and additions follow one another. Only others fill the gaps.
  [[nodiscard]] double by_hand(double tensor_cores) const {
    if (!config_.steps_by_hand()) return 0;
    const double converted = config_.packing.form == abi::Form::fragments ? blocks_of_sums() : 0;
    const double each_sum = !config_.promotes ? 0 : config_.scales_each_column() ? kScaleEach : 1;
    const double added = kPromote * each_sum * config_.spans() * sums() / kWarpGroupThreads;
    const double alone = (tensor_cores + kDrain * turns() + added + kConvert * converted) /
                         config_.consumers_per_tile();
    // Large clusters double up on SMs even where there is room.
    const bool shares = doubled_ || (config_.blocks > 1 && choice_.cluster_blocks() > 2);
    return std::max(alone, (shares ? 2 : 1) * (added + kConvertIssue * converted));
  }

  /// Sums outside the matrix take none, but a turn takes as much however few of them are inside.
  [[nodiscard]] double power(double tensor_cores) const {
    const double inside = config_.swap ? a_inside_ : b_inside_;
    if (config_.packing.form == abi::Form::sparse)
      return kTensorPower * tensor_cores + kSparseBlockPower * blocks_of_sums() / inside;
    const double shared_reads = real(config_.halves * config_.left().bytes()) / 128 +
                                sums() * config_.right().depth_bytes / 8192;
    return kTensorPower * tensor_cores + kSharedPower * shared_reads +
           kTurnPower * turns() / inside;
  }

  /// One stage of one tile.
  [[nodiscard]] double step() const {
    const double tensor_cores = real(config_.a.depth() / config_.mma_depth()) * sums() / 128;
    const double useful = real(deal_.tiles * deal_.steps) / share_.steps / real(clusters_) /
                          deal_.cut.cluster_k * a_inside_ * b_inside_;
    const abi::u32 boxes = config_.a.bytes() / config_.a.slab_bytes() +
                           config_.halves * config_.b.bytes() / config_.b.slab_bytes();
    const double stalls = config_.steps_by_hand() && config_.stages < 5 ? kByHandStages : 1;
    const double crowd = doubled_ ? kTwoBlocks : 1;
    return (overlapped(8, {crowd * tensor_cores, by_hand(tensor_cores), crowd * loading(),
                           kLoadLatency / (config_.stages - 1), kBox * boxes}) +
            crowd * power(tensor_cores) * stalls * busy_ * useful) *
           cluster_factor();
  }

  [[nodiscard]] double cluster_factor() const {
    if (config_.tile().cluster_size() == 1) return 1;
    const double groups =
        config_.a.grouping == abi::Grouping::rows ? real(problem_.groups) / choice_.order.rows : 0;
    return (config_.scaling.by_span() ? kPorterCluster : 1) *
           (1 + kGroupCluster * std::min(groups, 1.0));
  }

  /// Of a tile of a staged tensor.
  [[nodiscard]] double lines(abi::u32 tensor) const {
    return elements() / (config_.transposes(tensor) ? kWarpRows : chunk_columns_);
  }

  [[nodiscard]] double store() const {
    const double bytes = elements() * config_.d().element_bytes;
    return kStoreStart + (config_.d().by_tma
                              ? kStoreLine * lines(0)
                              : kElementStoreByte * bytes + kElementStoreLine * lines(0));
  }

  /// Of a tile of the staged tensors besides D.
  [[nodiscard]] double further_bytes() const {
    return (config_.staged.bytes() - config_.d().element_bytes) * elements();
  }

  /// How long a warp is busy with a tile's expression.
  [[nodiscard]] double expression() const {
    const Program& program = problem_.epilogue;
    if (program.only_scales()) return 0;
    const double values = real(config_.sums_per_thread() / config_.halves / config_.chunks());
    const double work =
        kInstruction * (config_.ping_pong ? 1 : kBothConsumers) * program.instructions() * values +
        kChunk + (program.reduces() ? kChunkReduction : 0) +
        (program.has(config_.swap ? Sink::row_sums : Sink::column_sums) ? kAcrossRows * values
                                                                        : 0) +
        (unstaged_.inputs > 0 ? kLoadLatency : 0);
    const double all = work * config_.chunks() + kElementStoreByte * unstaged_.bytes * elements();
    if (config_.staged.inputs == 0) return all;
    // A slot is refilled while the others are worked on.
    const double laps = ceil_div(config_.chunks(), config_.load_slots());
    return all + (config_.sharing.any() ? kLoadLatency : 0) +
           (laps - 1) * std::max(kRefill - (config_.load_slots() - 1) * work, 0.0);
  }

  /// What a tile's expression costs even where a main loop hides it.
  [[nodiscard]] double interference(double step) const {
    double cycles = kInstructionPower * problem_.epilogue.instructions() * elements();
    for (abi::u32 i = 1; i < config_.staged.count(); ++i) cycles += kStagedLine * lines(i);
    const double in_flight = (config_.stages - 1) * step;
    return cycles + further_bytes() * std::pow(kCrowdedLatency / in_flight, 2);
  }

  [[nodiscard]] double last_store() const {
    const double bytes = a_inside_ * b_inside_ * elements() * config_.d().element_bytes;
    return (config_.ping_pong ? kLastPingPongStore : kLastCooperativeStore) * store() +
           expression_ + kLastWaveByte * bytes * busy_ / deal_.cut.cluster_k;
  }

  /// All of one block's tiles, up to the last one's last step.
  [[nodiscard]] double tiles() const {
    const double turns = config_.sharing.serial ? deal_.cut.split : 0;
    const double one = step();
    const double main_loop = (share_.steps / share_.pieces + turns / 2) * one;
    const double exposed = config_.ping_pong ? kPingPongExposed : doubled_ ? kTwoBlocksExposed : 1;
    // A ping-pong consumer has the other's main loop for its expression, and shares what is left.
    const double unhidden =
        config_.ping_pong ? (overlapped(2, {main_loop, expression_}) - main_loop) / 2
                          : exposed * std::max(expression_, kBurstByte * further_bytes() * busy_);
    const double next =
        overlapped(4, {main_loop, store()}) + exposed * store() + unhidden + interference(one);
    // Not fitted: announcing at once waits for the stores, and only ping-pong hides that.
    const double announcing = config_.may_defer() || config_.ping_pong ? 0 : kLoadLatency;
    const double between = meeting() + announcing + (choice_.persistent ? 0 : kBlockStart);
    return main_loop +
           (share_.pieces - 1) *
               (next * (config_.sharing.in_grid && !config_.packing.any() ? 1 + kSplitStall : 1) +
                between);
  }

  [[nodiscard]] double meeting() const {
    if (!config_.sharing.in_cluster) return 0;
    return kMeeting + kMeetingByte * 4 * sums() +
           kMeetingSum * deal_.cut.cluster_k * config_.sums_per_thread();
  }

  /// Of one run: leaving its sums in scratch, and adding up a tile's.
  [[nodiscard]] double ticket() const {
    if (deal_.partials() == 0) return 0;
    const double bytes = 4 * sums() / deal_.cut.cluster_k;
    return (kTicket + bytes * (kTicketByte + kPartialByte * deal_.partials())) *
           (deal_.straddles() ? 1.5 : 1);
  }

  /// How often an operand comes from memory, or across the two halves of L2.
  [[nodiscard]] double reads(abi::u32 readers) const {
    if (readers == 1) return 1;
    const bool waves = share_.pieces > 1 && problem_.batch() == 1;
    return 1 + (waves ? kWaveRereads : 0) +
           (choice_.cluster_blocks() > 1 ? kClusterRereads : kLoneRereads) *
               std::log2(std::min(readers, 16U));
  }

  /// The whole problem's traffic to and from memory.
  [[nodiscard]] double memory() const {
    const double b_reads =
        std::max(reads(choice_.order.rows),
                 real(std::min(problem_.products() / problem_.batch(), problem_.m())));
    const double read = real(problem_.m()) * line_bytes(config_.a) * reads(choice_.order.columns) +
                        real(config_.halves * problem_.n()) * line_bytes(config_.b) * b_reads;
    const double written = real(problem_.m() * problem_.n()) *
                           (config_.staged.bytes() + unstaged_.bytes) * kWriteByte *
                           (config_.blocks > 1 ? kTwoBlocksWrite : 1);
    // Two SMs share a port, and the blocks on the busiest ports end last.
    const double on_port =
        std::max(2 * real(clusters_ * choice_.cluster_blocks()) / target_.processors, 1.0);
    const double uneven =
        (std::ceil(on_port) / on_port - 1) * (on_port > 2 ? kUnevenSms : kUnevenPorts);
    const double erratic = !beside_ || !streams() ? 0
                           : config_.blocks == 1  ? kErratic
                                                  : kErraticShared;
    const double placement = (uneven + erratic) * (choice_.cluster_blocks() > 1 ? 1 : kLoneBlocks);
    const double partials =
        deal_.partials() == 0
            ? 0
            : kPartialTraffic * 4 * sums() * deal_.split.runs * config_.tile().cluster_size();
    return (real(problem_.batch()) * (read + written) + partials) / kMemoryBytesPerCycle *
           (1 + placement) * overlapped(8, {1, kCrowdedMemory * density_ / busy_});
  }

  const HopperChoice& choice_;
  const KernelConfig& config_;
  const Deal& deal_;
  const Problem& problem_;
  const Target& target_;

  abi::u32 chunk_columns_ = config_.chunk_columns();
  Unstaged unstaged_{problem_, config_.staged};
  double expression_ = expression();
  std::int64_t room_ = sms_for_clusters(choice_.cluster_blocks(), target_) * config_.blocks;
  std::int64_t clusters_ =  // At a time.
      std::max<std::int64_t>(std::min<std::int64_t>(choice_.grid, room_) / choice_.cluster_blocks(),
                             1);
  Share share_ = deal_.share_of(clusters_);
  bool beside_ = runs_beside_next(choice_, target_);
  bool doubled_ = config_.blocks > 1 && !beside_;
  double busy_ = std::min(real(clusters_ * choice_.cluster_blocks()) / target_.processors, 1.0);
  double density_ =  // The same, among the SMs near a block.
      std::min(choice_.cluster_blocks() > 1 && !beside_ ? kClusterCrowding * busy_ : busy_, 1.0);
  // The share of the tiles' rows and columns that lies in the matrix.
  double a_inside_ = real(problem_.m()) / choice_.order.rows / config_.a.extent / config_.b.sharers;
  double b_inside_ =
      real(problem_.n()) / choice_.order.columns / config_.b.extent / config_.a.sharers;
};

}  // namespace

// A cluster lies within one group of SMs. Cards differ, but all groups except one have 16 or 18.
std::int64_t sms_for_clusters(abi::u32 size, const Target& target) {
  if (size <= 2) return target.processors;
  return std::int64_t{std::max(target.processors / 16 - 1, 1)} * (16 - 16 % size);
}

bool runs_beside_next(const HopperChoice& choice, const Target& target) {
  return choice.grid <=
         sms_for_clusters(choice.cluster_blocks(), target) * choice.config.blocks / 2;
}

double estimate_cycles(const HopperChoice& choice, const Request& request, const Target& target) {
  const Model model{choice, request.problem, target};
  return model.cycles() + (request.signals.paced != 0 ? kPacedTile * model.one_tile() : 0);
}

}  // namespace heddle::detail
