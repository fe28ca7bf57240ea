#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "device/processor.hpp"
#include "gpu/driver.hpp"

namespace heddle::detail::gpu {

/// Deadlines that the host keeps. Where streams share a hardware queue, a transfer from a dead rank
/// holds up the very kernel that would give up on it. A stream is known by its handle, so that any
/// `Stream` that borrows it finds them.
class Watches {
 public:
  void add(StreamHandle stream, Watch watch);
  /// Waits until the stream's watched work has ended, and throws if some does not end in time.
  void await(StreamHandle stream);
  /// For a stream that is about to be destroyed, since a later one may get its handle.
  void forget(StreamHandle stream);

 private:
  /// Of those that have not ended.
  std::optional<Watch> oldest(StreamHandle stream);

  std::mutex mutex_;
  std::map<StreamHandle, std::deque<Watch>> open_;
};

}  // namespace heddle::detail::gpu
