#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "device/processor.hpp"

namespace heddle::detail {

/// Deadlines that the host keeps. A transfer from a dead rank holds up the end of a graph and,
/// where streams share a hardware queue, the very kernel that would give up on it. A stream is
/// known by its handle, so that any `Stream` that borrows it finds them.
class Watches {
 public:
  explicit Watches(Seconds spin) : spin_(spin) {}

  void add(void* stream, Watch watch);
  /// Waits until the stream's watched work has ended, and throws if some does not end in time.
  void await(void* stream);
  /// For a stream that is about to be destroyed, since a later one may get its handle.
  void forget(void* stream);

 private:
  /// Of those that have not ended.
  std::optional<Watch> oldest(void* stream);

  Seconds spin_;
  std::mutex mutex_;
  std::map<void*, std::deque<Watch>> open_;
};

}  // namespace heddle::detail
