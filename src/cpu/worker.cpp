#include "cpu/worker.hpp"

#include <utility>

namespace heddle::detail::cpu {

Worker::~Worker() {
  {
    const std::scoped_lock lock{mutex_};
    closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Worker::push(Task task) {
  {
    const std::scoped_lock lock{mutex_};
    tasks_.push_back(std::move(task));
    ++pushed_;
  }
  changed_.notify_all();
}

void Worker::push_if_busy(Task task) {
  std::unique_lock lock{mutex_};
  const bool busy = finished_ < pushed_;
  lock.unlock();
  if (busy) push(std::move(task));
}

void Worker::drain() {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [this, goal = pushed_] { return finished_ >= goal; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Worker::serve() {
  std::unique_lock lock{mutex_};
  while (true) {
    changed_.wait(lock, [this] { return closing_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();

    std::exception_ptr error;
    try {
      std::exchange(task, nullptr)();
    } catch (...) {
      error = std::current_exception();
    }

    lock.lock();
    if (!error_) error_ = std::move(error);
    ++finished_;
    changed_.notify_all();
  }
}

}  // namespace heddle::detail::cpu
