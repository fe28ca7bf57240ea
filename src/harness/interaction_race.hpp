#pragma once

#include <optional>
#include <string>

#include "harness/interaction_case.hpp"
#include "harness/race.hpp"

namespace heddle::harness {

struct InteractionResult {
  struct Peer {
    double microseconds;
    double speedup;
    double control;
  };
  struct Direction {
    double microseconds;
    double floor_microseconds;  // At the rate of a measured copy.
    std::optional<Peer> peer;
  };

  InteractionRow row;
  std::vector<Direction> directions;  // Forward and backward, unless there is nothing to time.
  std::string peer;                   // The library, or why the CPU has none.
  std::string fault;                  // Empty if the timed results were right.
  std::string skipped;                // Why the row cannot run; empty if it can.

  /// One direction after the other.
  [[nodiscard]] std::optional<Direction> both() const;
};

/// Throws, without allocating or running anything, if `race` cannot take this row.
void admit(Track& track, const InteractionRow& row);
/// Times both directions, on the CPU beside a peer, and verifies what it timed.
InteractionResult race(Track& track, const InteractionRow& row);

}  // namespace heddle::harness
