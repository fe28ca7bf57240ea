#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "gpu/driver.hpp"

namespace heddle::detail::gpu {

/// Streams for work that blocks its caller and waits for no other. They are kept, since making one
/// may block behind a kernel that waits.
class SideStreams {
 public:
  explicit SideStreams(Driver& driver) : driver_(driver) {}

  /// Gives `enqueue` a stream to itself, and waits for that.
  void run(const std::function<void(StreamHandle)>& enqueue) {
    std::unique_lock lock{mutex_};
    StreamHandle stream = idle_.empty() ? nullptr : idle_.back();
    if (stream != nullptr) idle_.pop_back();
    lock.unlock();
    if (stream == nullptr) stream = driver_.create_stream();
    const auto give_back = [&](StreamHandle it) {
      lock.lock();
      idle_.push_back(it);
    };
    const std::unique_ptr<NativeStream, decltype(give_back)> lent{stream, give_back};
    enqueue(stream);
    driver_.synchronize(stream);
  }

  /// For a thread that sets flags, and another that awaits them.
  void keep_two() {
    run([&](StreamHandle) { run([](StreamHandle) {}); });
  }

 private:
  Driver& driver_;
  std::mutex mutex_;
  std::vector<StreamHandle> idle_;
};

}  // namespace heddle::detail::gpu
