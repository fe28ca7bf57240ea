#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "gpu/driver.hpp"

namespace heddle::detail::gpu {

/// Freeing memory blocks until every kernel has ended, so the thread that would set a kernel's flag
/// must not do it. This keeps frees back for as long as a kernel of the device may be waiting.
class Frees {
 public:
  using Free = std::function<void()>;

  explicit Frees(Driver& driver) : driver_(driver) {}

  /// It does not call the driver, so the driver's own threads may call it.
  void add(Free free);
  /// Frees what was added, unless a kernel may be waiting.
  void catch_up();
  /// Allocates. If there is no room, it frees what was added in any case, until there is.
  void* making_room(const std::function<void*()>& allocate);

  /// Runs `load` once no launch may be waiting. It would block until then anyway, but inside the
  /// driver, where it holds up every other thread's launches. If new waits leave no pause, it goes
  /// ahead.
  void between_waits(const std::function<void()>& load);

  /// For `launches` on the stream that may wait for flags.
  void watch(StreamHandle stream, const std::function<void()>& launches);
  /// A graph that may wait counts as running all its life, unless this call promises to `watch` its
  /// replays. True if it may wait.
  bool adopt(std::uint64_t capture);

 private:
  struct Watched {
    EventHandle end = nullptr;
    int users = 0;  // Threads that are launching there, or waiting for its end.
  };

  bool may_wait();
  /// Returns once the waits that have been launched so far are over.
  void outlast_waits();
  /// False if there was nothing to free.
  bool free_one();
  Watched& begin_watch(StreamHandle stream);
  /// Forgets streams and graphs whose waits are over. The lock must be held.
  void prune();

  Driver& driver_;
  std::mutex watch_mutex_;
  std::map<std::uint64_t, Watched> streams_;
  std::map<std::uint64_t, std::weak_ptr<void>> graphs_;
  std::mutex list_mutex_;
  std::vector<Free> list_;
};

}  // namespace heddle::detail::gpu
