#pragma once

// The figures that sum up a run, for its table and its JSON alike.

#include <cstdint>
#include <optional>
#include <span>

#include "harness/race.hpp"

namespace heddle::cli {

std::optional<double> geometric_mean(const std::vector<double>& values);

/// Each is none if no row has it.
struct Summary {
  explicit Summary(std::span<const harness::RaceResult> results);

  // Geometric means.
  std::optional<double> speedup;
  std::optional<double> gain;  // Of tuning.

  // Of the rows that have a count.
  std::optional<std::int64_t> calls;
  std::int64_t skipped_calls = 0;
  // The microseconds of all those calls that ran. A row with no peer takes Heddle's time for the
  // peer's, so that it saves nothing.
  std::optional<double> own;
  std::optional<double> peer;
  std::optional<double> peer_first;
  std::optional<double> untuned;
};

}  // namespace heddle::cli
