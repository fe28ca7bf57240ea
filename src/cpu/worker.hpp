#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "core/system.hpp"

namespace heddle::detail::cpu {

using Task = std::function<void()>;

/// A thread that runs tasks in order.
class Worker {
 public:
  Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Runs what is left first.
  ~Worker();

  /// False in a forked child, which may then neither use nor destroy it.
  [[nodiscard]] bool has_thread() const { return generation_ == fork_generation(); }
  void push(Task task);
  /// For the tasks pushed so far.
  void wait();
  /// Rethrows the first error of a task since the last such call.
  void raise_pending();

  /// Keeps `object` until every worker has done the tasks pushed so far.
  static void hold_for_all(const std::shared_ptr<void>& object);
  static void wait_for_all();

 private:
  [[nodiscard]] bool busy();
  void serve();

  int generation_ = fork_generation();
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  std::size_t pushed_ = 0;
  std::size_t finished_ = 0;
  std::exception_ptr error_;
  bool closing_ = false;
  std::thread thread_{&Worker::serve, this};
};

}  // namespace heddle::detail::cpu
