#include "cpu/worker.hpp"

#include <future>
#include <set>
#include <utility>

namespace heddle::detail::cpu {
namespace {

struct Roster {
  std::mutex mutex;
  std::set<Worker*> workers;

  void for_each(const std::function<void(Worker&)>& visit) {
    const std::scoped_lock lock{mutex};
    for (Worker* worker : workers) {
      if (worker->has_thread()) visit(*worker);
    }
  }
};

Roster& roster() {
  static auto* const all = new Roster;
  return *all;
}

}  // namespace

Worker::Worker() {
  const std::scoped_lock lock{roster().mutex};
  roster().workers.insert(this);
}

Worker::~Worker() {
  wait();
  {
    const std::scoped_lock lock{roster().mutex};
    roster().workers.erase(this);
  }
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

bool Worker::busy() {
  const std::scoped_lock lock{mutex_};
  return finished_ < pushed_;
}

void Worker::wait() {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [this, goal = pushed_] { return finished_ >= goal; });
}

void Worker::raise_pending() {
  const std::scoped_lock lock{mutex_};
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Worker::hold_for_all(const std::shared_ptr<void>& object) {
  roster().for_each([&](Worker& worker) {
    if (worker.busy()) worker.push([object] {});
  });
}

// Not under the roster's lock, which a task needs to free memory.
void Worker::wait_for_all() {
  std::promise<void> done;
  const std::future<void> all = done.get_future();
  hold_for_all({nullptr, [done = std::move(done)](void*) mutable { done.set_value(); }});
  all.wait();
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
