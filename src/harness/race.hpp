#pragma once

#include <optional>
#include <string>

#include "harness/row.hpp"
#include "heddle/gemm.hpp"
#include "heddle/timer.hpp"

namespace heddle::harness {

struct RaceOptions {
  TimerOptions timer;  // The race chooses its sets.
  bool rotate = true;
  Config config;
};

struct PeerResult {
  std::string provider;
  Config config;  // Of its fastest kernel.
  double microseconds;
  double first_microseconds;  // Of the kernel that it suggests first.
  double speedup;             // Heddle's over the fastest.
  double control;             // The fastest's over itself, which a fair race makes 1.
};

struct RaceResult {
  Row row;
  Config config;
  std::optional<double> microseconds;  // None for an empty problem.
  double floor_microseconds = 0;
  std::string fault;  // Empty if the timed result was right.
  std::optional<PeerResult> peer;
  std::string why_no_peer;
};

/// Races Heddle against the vendor's library on one device, and verifies what it timed.
class Track {
 public:
  Track(Device device, RaceOptions options) : stream_(device), options_(options) {}

  /// Throws, without allocating or running anything, if `race` cannot take this row.
  void admit(const Row& row) const;
  RaceResult race(const Row& row);

 private:
  [[nodiscard]] int sets_for(const Case& problem) const;
  double floor_microseconds(const Row& row);

  Stream stream_;
  RaceOptions options_;
  double bytes_per_microsecond_ = 0;
};

}  // namespace heddle::harness
