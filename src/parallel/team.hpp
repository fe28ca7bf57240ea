#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "device/open_rounds.hpp"
#include "heddle/parallel.hpp"
#include "heddle/workspace.hpp"

namespace heddle::detail {

/// The inside of a Ranks.
class Team {
 public:
  Team(Device device, int rank, int size, Exchange exchange, std::optional<int> reserved_sms);

  /// Rough seconds. A CPU's GEMM is taken to be as long as the transfer.
  struct Estimate {
    double transfer;
    double alone;   // The GEMM on all SMs,
    double beside;  // and without the reserved ones.
  };
  [[nodiscard]] Estimate estimate(double flops, double bytes) const;
  /// The GEMM's `max_sms` beside the communication.
  [[nodiscard]] int sms_left(int max_sms) const;
  /// For the GEMM of the latest round, which waits for chunks or announces them.
  [[nodiscard]] Flags chunk_flags(bool announces, bool captured) const;
  /// Waits for the rounds so far that have a deadline on the host. Loading a kernel would too, but
  /// with no deadline.
  void await_rounds();

  const Device device;
  const int rank;
  const int size;
  /// What the ranks tell each other in `prepare`. A transfer that timed out may yet write it.
  Workspace notes;

 private:
  friend class Round;
  enum class State { unconnected, connected, failed };

  /// One stream writes each, so they only ever rise, even while a transfer is stuck. A graph
  /// repeats its value, and so has its own, which it clears.
  enum class FlagSet : std::uint8_t { marks, arrived, stored, of_graphs, count };

  [[nodiscard]] Flags flags(FlagSet set) const;
  void clear(Queue& queue, FlagSet first, FlagSet end);

  Exchange exchange_;
  int reserved_sms_;
  /// Not in scratch: after an abort, the side stream goes on to set them.
  Memory flags_;
  /// Each round has another, so that a transfer which timed out cannot release a later call.
  std::atomic<std::uint32_t> value_ = INT32_MAX;
  std::shared_ptr<OpenRounds> open_ = std::make_shared<OpenRounds>();  // Its graphs add theirs.
  Event handed_over_;
  std::array<Event, 2> marks_;
  std::mutex mutex_;
  State state_ = State::unconnected;
  Stream side_;
  /// It sets the flags of chunks that have come, which would hold up the next transfer.
  Stream signaller_;
};

Team& team_of(const Ranks& ranks);

/// The communication of one call, on the team's side stream. The caller's stream waits for that by
/// flags, which have a deadline, and not by events, which would hang with a dead rank.
class Round {
 public:
  enum class Mark { most, all };
  enum class Purpose { connecting, work };

  /// If it ends without `finish`, the ranks are out of step, and the team refuses later rounds.
  Round(Team& team, Stream& stream, Purpose purpose);

  /// The side stream's work follows the caller's so far.
  void start();
  /// Empty ones are dropped.
  void send(int peer, const void* data, std::int64_t bytes);
  void receive(int peer, void* data, std::int64_t bytes);
  /// Enqueues the messages that were added since the last exchange.
  void exchange();

  /// After the exchanges so far, tells the GEMM that chunks have come.
  void set_chunks(std::span<const abi::u32> arrived);
  /// Later exchanges wait until the GEMM has stored these.
  void await_chunks(std::pair<abi::u32, abi::u32> range);

  /// The side stream marks how far it has got, and the caller's waits for that: in this order, and
  /// with one deadline for all.
  void mark(Mark mark);
  void await(Mark mark);
  /// Waits on the host for the caller's stream so far.
  void synchronize();
  /// By now the caller's stream has waited for all transfers.
  void finish();

 private:
  [[nodiscard]] abi::Flags marks() const;
  [[nodiscard]] abi::Flags chunks(bool announced) const;
  void watch();
  void follow(Stream& later, Stream& earlier);

  Team& team_;
  std::scoped_lock<std::mutex> lock_;
  Stream& stream_;
  Queue& queue_;
  Queue& side_;
  bool captured_;
  std::shared_ptr<const Marker> started_;
  bool signals_ = false;  // Whether the signaller has a part in it.
  std::vector<Message> sends_;
  std::vector<Message> receives_;
};

}  // namespace heddle::detail
