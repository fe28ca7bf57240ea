#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/peer.hpp"
#include "harness/row.hpp"
#include "heddle/gemm.hpp"
#include "heddle/timer.hpp"

namespace heddle::harness {

struct RaceOptions {
  TimerOptions timer;  // The race chooses its sets.
  bool rotate = true;
  GemmOptions call;  // Heddle's pins and limits. The peer runs without them.
};

struct PeerResult {
  std::string provider;
  PeerForm form;  // The fastest.
  std::string why_not_fused;
  Config config;  // Of its fastest kernel.
  double microseconds;
  double first_microseconds;  // Of the kernel that it suggests first for that form.
  double speedup;             // Heddle's over the fastest.
  double control;             // The fastest's over itself, which a fair race makes 1.
};

/// The planner's own choice, in the same race as a tuned one.
struct UntunedResult {
  Config config;
  double microseconds;
  double gain;  // The tuned one's speed-up over it.
};

/// Heddle on the same problem with no epilogue, in the same race.
struct PlainResult {
  double microseconds;
  double cost;  // How many times as long the epilogue makes it take.
};

struct RaceResult {
  Row row;
  Config config;
  std::optional<double> microseconds;  // None for an empty problem.
  double floor_microseconds = 0;
  std::string fault;  // Empty if the timed result was right.
  std::optional<PeerResult> peer;
  std::string why_no_peer;
  std::optional<PlainResult> plain;
  bool tuned = false;  // Whether the configuration is in the tuning store.
  std::optional<UntunedResult> untuned;
  std::vector<std::string> rejected;  // Each candidate that tuning found wrong, and how.
  std::string skipped;                // Why the row cannot run; empty if it can.
};

/// Two contenders that do the same work.
using Twins = std::pair<std::size_t, std::size_t>;

/// While twins differ, which shows that noise decided the race, it is run again. The run where they
/// differ least counts.
std::vector<Timing> run_fairly(Timer& timer, const TimerOptions& options,
                               const std::vector<Twins>& controls);

/// Races Heddle against the vendor's library on one device, and verifies what it timed.
class Track {
 public:
  Track(Device device, RaceOptions options) : stream_(device), options_(std::move(options)) {}

  /// Throws, without allocating or running anything, if `race` cannot take this row.
  void admit(const Row& row) const;
  /// Runs what the library runs for the track's options and, if that is tuned, the planner's
  /// choice.
  RaceResult race(const Row& row);
  /// Runs `config` instead of the track's pins, and `untuned` beside it.
  RaceResult race(const Row& row, const Config& config, const std::optional<Config>& untuned);

  Stream& stream() { return stream_; }
  [[nodiscard]] const RaceOptions& options() const { return options_; }
  /// Heddle's options, with `config` instead of the track's pins.
  [[nodiscard]] GemmOptions options_with(const Config& config) const;
  /// The timer's options, with the sets that a case needs.
  [[nodiscard]] TimerOptions timing_for(const Case& problem) const;
  [[nodiscard]] TimerOptions timing_for(std::size_t bytes_per_set) const;
  /// Of a large copy, which is measured once.
  double bytes_per_microsecond();

 private:
  double floor_microseconds(const Row& row);

  Stream stream_;
  RaceOptions options_;
  double bytes_per_microsecond_ = 0;
};

}  // namespace heddle::harness
