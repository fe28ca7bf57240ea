#pragma once

#include <cstddef>
#include <mutex>
#include <variant>
#include <vector>

#include "cpu/worker.hpp"
#include "device/processor.hpp"

namespace heddle::detail::cpu {

/// Captured tasks, in a lane for each stream that took part. Any thread may add to it.
class Tape {
 public:
  /// After so many steps of a lane.
  struct Point {
    std::size_t lane;
    std::size_t steps;
  };
  /// A point is one that the lane waits for.
  using Step = std::variant<Task, Point>;

  /// Lane 0 is there from the start.
  std::size_t add_lane();
  void add(std::size_t lane, Step step);
  Point end_of(std::size_t lane);

  /// Runs lane 0 here, and each other on a thread. It runs every task, and then rethrows the first
  /// error. Plays take turns, since they share their scratch.
  void play();

  void note_spans(const std::shared_ptr<OpenRounds>& rounds) {
    const std::scoped_lock lock{mutex_};
    spanned_.insert(rounds);
  }
  /// Once the capture has ended.
  [[nodiscard]] const Spanned& spanned() const { return spanned_; }

 private:
  std::mutex mutex_;
  Spanned spanned_;
  std::vector<std::vector<Step>> lanes_{1};
};

}  // namespace heddle::detail::cpu
