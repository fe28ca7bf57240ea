#pragma once

#include <cstddef>

#include "harness/race.hpp"
#include "runtime/tuning_store.hpp"

namespace heddle::harness {

/// Finds each row's fastest configuration that is right, and keeps it in the device's store.
class Tuner {
 public:
  /// It tries the planner's first `candidates` that agree with the track's pins. Throws if the
  /// device has no compiler, or the store cannot be written.
  Tuner(Track& track, std::size_t candidates);

  /// For a row that the track admits. The times are from a race that comes after the choice.
  RaceResult tune(const Row& row);

 private:
  Track& track_;
  std::size_t candidates_;
  detail::TuningStore store_;
};

}  // namespace heddle::harness
