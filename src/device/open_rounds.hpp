#pragma once

#include <deque>
#include <mutex>

#include "device/processor.hpp"

namespace heddle::detail {

/// The calls and replays on one group of ranks that may not have ended. They run in turn, so any of
/// them can hold up a later one, on whichever stream.
class OpenRounds {
 public:
  /// The queue waits for them, and takes on their deadlines.
  void precede(Queue& queue);
  /// The queue only takes on their deadlines.
  void watch_from(Queue& queue);
  void add(Queue& queue, const Watch& round);

 private:
  std::mutex mutex_;
  std::deque<Watch> rounds_;
  const void* last_stream_ = nullptr;
};

}  // namespace heddle::detail
