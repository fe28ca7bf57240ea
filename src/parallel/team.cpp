#include "parallel/team.hpp"

#include <algorithm>

#include "parallel/shards.hpp"
#include "runtime/flags.hpp"
#include "runtime/registry.hpp"

namespace heddle {
namespace detail {
namespace {

constexpr int kMostRanks = 1024;
// NCCL's blocks come in clusters of 4, which need 4 free SMs in one GPC. A Hopper has up to 8 GPCs,
// so only 25 free SMs make sure of that.
constexpr int kUsualReserve = 26;

/// In so many sets.
std::size_t flags_in(auto sets, int size) {
  return static_cast<std::size_t>(sets) * Shards::kChunksPerRank * size;
}

int checked_size(int rank, int size) {
  check_range(size, 1, kMostRanks, "size");
  check_range(rank, 0, size - 1, "rank");
  return size;
}

int checked_reserve(Device device, std::optional<int> given) {
  const int sms = processor_of(device).target().processors;
  const bool on_cpu = device == Device::cpu();
  const int least = on_cpu ? 0 : 1;
  const int reserved = given.value_or(on_cpu ? 0 : std::min(kUsualReserve, sms / 2));
  if (reserved < least || reserved >= sms)
    refuse("reserved_sms is {}, but must be from {} to {} on {}", reserved, least, sms - 1,
           device.name());
  return reserved;
}

}  // namespace

Team::Team(Device device, int rank, int size, Exchange exchange, std::optional<int> reserved_sms)
    : device(device),
      rank(rank),
      size(checked_size(rank, size)),
      notes(device),
      exchange_(std::move(exchange)),
      reserved_sms_(checked_reserve(device, reserved_sms)),
      flags_(processor_of(device).allocate(flags_in(FlagSet::count, size) * sizeof(std::uint32_t))),
      handed_over_(device),
      marks_{Event{device}, Event{device}},
      side_(device),
      signaller_(device) {
  if (!exchange_) refuse("exchange is empty");
}

Team::Estimate Team::estimate(double flops, double bytes) const {
  constexpr double kLinkBytesPerSecond = 370e9;  // NVLink's. Slower links gain more from overlap.
  constexpr double kShareOfPeak = 0.75;
  const Target& target = processor_of(device).target();
  const double transfer = bytes / kLinkBytesPerSecond;
  if (target.peak_flops == 0) return {transfer, transfer, transfer};
  const double alone = flops / (kShareOfPeak * target.peak_flops);
  return {transfer, alone, alone * target.processors / (target.processors - reserved_sms_)};
}

int Team::sms_left(int max_sms) const {
  const int left = processor_of(device).target().processors - reserved_sms_;
  return max_sms == 0 && reserved_sms_ > 0 ? left : std::min(max_sms, left);
}

Flags Team::flags(FlagSet set) const {
  return {{static_cast<std::uint32_t*>(flags_.get()) + flags_in(set, size), flags_in(1, size)},
          set == FlagSet::of_graphs ? 1 : value_.load()};
}

Flags Team::chunk_flags(bool announces, bool captured) const {
  return flags(captured ? FlagSet::of_graphs : announces ? FlagSet::stored : FlagSet::arrived);
}

void Team::clear(Queue& queue, FlagSet first, FlagSet end) {
  queue.keep_if_capturing(flags_);
  queue.fill(flags(first).words.data(), std::byte{0},
             (flags_in(end, size) - flags_in(first, size)) * sizeof(std::uint32_t));
}

// The stream stays empty, since destroying one that is stuck may block.
void Team::await_rounds() {
  Stream stream{device};
  open_->watch_from(queue_of(stream));
  stream.synchronize();
}

Team& team_of(const Ranks& ranks) { return alive(Access::state(ranks), "Ranks"); }

Round::Round(Team& team, Stream& stream, Purpose purpose)
    : team_(team),
      lock_(team.mutex_),
      stream_(stream),
      queue_(queue_of(stream)),
      side_(*Access::state(team.side_)),
      captured_(queue_.capturing()) {
  using enum Team::State;
  if (team.state_ == failed) {
    fail(ErrorCode::device_failure,
         "an earlier call on these ranks failed, so they are out of step; abort the communicator");
  }
  if (team.state_ == unconnected && purpose == Purpose::work)
    refuse("the ranks are not connected; all must prepare their first call");
  team.state_ = failed;
  side_.raise_pending();
  if (captured_) {
    queue_.note_capture_spans(team.open_);
    team.clear(queue_, Team::FlagSet::of_graphs, Team::FlagSet::count);
    return;
  }
  team.open_->precede(queue_);
  team.value_ = team.value_ % INT32_MAX + 1;
  if (team.value_ == 1) team.clear(queue_, Team::FlagSet::marks, Team::FlagSet::of_graphs);
}

void Round::start() {
  started_ = mark_end_of(queue_, team_.device);
  side_.wait(*started_);
}

void Round::send(int peer, const void* data, std::int64_t bytes) {
  if (bytes > 0) sends_.push_back({peer, const_cast<void*>(data), static_cast<std::size_t>(bytes)});
}

void Round::receive(int peer, void* data, std::int64_t bytes) {
  if (bytes > 0) receives_.push_back({peer, data, static_cast<std::size_t>(bytes)});
}

void Round::exchange() {
  if (!sends_.empty() || !receives_.empty()) team_.exchange_(sends_, receives_, team_.side_);
  sends_.clear();
  receives_.clear();
}

// On the CPU nothing holds up a wait for a flag, and a GEMM may well outlast the deadline.
void Round::watch() {
  Watch round{started_, mark_end_of(queue_, team_.device)};
  if (team_.device != Device::cpu()) round.deadline = current_deadline();
  team_.open_->add(queue_, round);
}

void Round::follow(Stream& later, Stream& earlier) {
  team_.handed_over_.record(earlier);
  later.wait(team_.handed_over_);
}

void Round::set_chunks(std::span<const abi::u32> arrived) {
  if (arrived.empty()) return;
  signals_ = true;
  follow(team_.signaller_, team_.side_);
  for (const abi::u32 chunk : arrived) queue_of(team_.signaller_).set_flag(chunks(false), chunk);
}

// Giving up would send a peer what is not there yet. The GEMM waits for nothing and is enqueued
// first, so it always comes, but a graph need not keep that order.
void Round::await_chunks(std::pair<abi::u32, abi::u32> range) {
  if (range.first == range.second) return;
  const Seconds deadline = current_deadline();
  side_.await_flags(chunks(true), range.first, range.second,
                    captured_ ? deadline : std::max<Seconds>(deadline, std::chrono::hours{1}), 0);
}

abi::Flags Round::marks() const { return describe(team_.flags(Team::FlagSet::marks), ""); }

abi::Flags Round::chunks(bool announced) const {
  return describe(team_.chunk_flags(announced, captured_), "");
}

// A graph ends only with all of its branches, so there a flag would save nothing.
void Round::mark(Mark mark) {
  const auto index = static_cast<abi::u32>(mark);
  captured_ ? team_.marks_.at(index).record(team_.side_) : side_.set_flag(marks(), index);
}

void Round::await(Mark mark) {
  const auto index = static_cast<abi::u32>(mark);
  captured_ ? stream_.wait(team_.marks_.at(index))
            : queue_.await_flags(marks(), index, index + 1, current_deadline(),
                                 static_cast<abi::u32>(Mark::all) - index);
}

void Round::synchronize() {
  watch();
  stream_.synchronize();
}

void Round::finish() {
  if (signals_) follow(team_.side_, team_.signaller_);
  if (captured_) {
    mark(Mark::all);
    await(Mark::all);
  } else if (team_.device == Device::cpu()) {
    // A transfer that fails there does not hold up the flags after it.
    queue_.call([side = side_.shared_from_this()] { side->raise_pending(); });
  } else {
    // A free would block behind a stuck transfer. Heddle keeps its own back until a wait has ended.
    side_.await_flags(marks(), 0, 0, current_deadline(), 0);
  }
  if (!captured_) watch();
  team_.state_ = Team::State::connected;
}

}  // namespace detail

using namespace detail;

Ranks::Ranks(Device device, int rank, int size, Exchange exchange, std::optional<int> reserved_sms)
    : state_(std::make_unique<Team>(device, rank, size, std::move(exchange), reserved_sms)) {}
Ranks::Ranks(Ranks&&) noexcept = default;
Ranks& Ranks::operator=(Ranks&&) noexcept = default;
Ranks::~Ranks() = default;

Device Ranks::device() const { return team_of(*this).device; }
int Ranks::rank() const { return team_of(*this).rank; }
int Ranks::size() const { return team_of(*this).size; }

}  // namespace heddle
