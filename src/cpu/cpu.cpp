#include "cpu/cpu.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <future>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/system.hpp"
#include "cpu/host.hpp"
#include "cpu/parallel.hpp"
#include "kernels/abi/base.hpp"

namespace heddle::detail::cpu {
namespace {

using Clock = std::chrono::steady_clock;

/// Calls `part(offset, bytes)` over a range, on every thread if the range is large.
template <class Function>
void in_parts(std::size_t bytes, Function part) {
  constexpr std::size_t kPart = std::size_t{4} << 20;
  parallel_for(
      static_cast<std::int64_t>(abi::ceil_div(bytes, kPart)), thread_count(),
      [&](std::size_t index, int) { part(index * kPart, std::min(kPart, bytes - index * kPart)); });
}

void copy_bytes(void* to, const void* from, std::size_t bytes) {
  in_parts(bytes, [=](std::size_t offset, std::size_t size) {
    std::memcpy(static_cast<char*>(to) + offset, static_cast<const char*>(from) + offset, size);
  });
}

class CpuMarker final : public Marker {
 public:
  using Moment = std::shared_future<Clock::time_point>;

  CpuMarker() { renew()->set_value(Clock::now()); }

  static Moment latest(const Marker& marker) {
    const auto& self = static_cast<const CpuMarker&>(marker);
    const std::scoped_lock lock{self.mutex_};
    if (self.generation_ != fork_generation() && !is_past(self.moment_)) {
      fail(ErrorCode::unavailable,
           "the event waits for work of the process that this one was forked from");
    }
    return self.moment_;
  }

  /// Starts a new recording. Those who wait for an older one go on waiting for that.
  std::shared_ptr<std::promise<Clock::time_point>> renew() {
    auto promise = std::make_shared<std::promise<Clock::time_point>>();
    const std::scoped_lock lock{mutex_};
    moment_ = promise->get_future();
    generation_ = fork_generation();
    return promise;
  }

  [[nodiscard]] void* native() const override { return nullptr; }
  [[nodiscard]] bool done() const override { return is_past(latest(*this)); }
  void synchronize() const override { latest(*this).wait(); }
  [[nodiscard]] double microseconds_since(const Marker& start) const override {
    return std::chrono::duration<double, std::micro>{latest(*this).get() - latest(start).get()}
        .count();
  }

 private:
  static bool is_past(const Moment& moment) {
    return moment.wait_for(Clock::duration{}) == std::future_status::ready;
  }

  mutable std::mutex mutex_;
  Moment moment_;
  int generation_ = 0;
};

struct Arena {
  std::shared_ptr<void> memory;
  std::size_t bytes = 0;
};

struct Tape {
  std::vector<Task> tasks;
  Arena arena;
};

struct CpuRecording final : Recording {
  std::shared_ptr<const Tape> tape;
};

class Cpu final : public Processor {
 public:
  [[nodiscard]] const Target& target() const override { return target_; }
  void* native() override { return nullptr; }
  std::unique_ptr<Queue> create_queue() override;
  std::unique_ptr<Queue> borrow_queue(void* native) override;
  std::unique_ptr<Marker> create_marker() override { return std::make_unique<CpuMarker>(); }

  void* allocate(std::size_t bytes) override {
    // The system would promise more than it has, and kill the process once that is touched.
    const bool fits = std::cmp_less_equal(bytes, target_.memory_bytes);
    void* memory =
        fits ? std::aligned_alloc(kMemoryAlignment, abi::round_up(bytes, kMemoryAlignment))
             : nullptr;
    if (memory == nullptr) {
      fail(ErrorCode::out_of_memory, "cannot allocate {} bytes on the CPU, which has {}", bytes,
           target_.memory_bytes);
    }
    return memory;
  }

  void free(void* memory) noexcept override {
    quietly([&] { Worker::hold_for_all({memory, &std::free}); });
  }

  void copy(void* to, const void* from, std::size_t bytes) override { copy_bytes(to, from, bytes); }

 private:
  Target target_ = describe_host();
};

/// With no worker, or in a forked child, where the worker is gone, the caller runs each task.
class CpuQueue final : public Queue {
 public:
  CpuQueue(Cpu& cpu, std::unique_ptr<Worker> worker) : cpu_(cpu), worker_(std::move(worker)) {}
  ~CpuQueue() override {
    if (!has_worker()) std::ignore = worker_.release();
  }

  void submit(Task task) {
    if (tape_) {
      tape_->tasks.push_back(std::move(task));
    } else if (has_worker()) {
      worker_->push(std::move(task));
    } else {
      task();
    }
  }

  [[nodiscard]] void* native() const override { return nullptr; }
  void synchronize() override {
    refuse_if_capturing("be synchronised");
    if (has_worker()) worker_->drain();
  }
  void record(Marker& marker) override {
    refuse_if_capturing("record an event");
    submit(
        [promise = static_cast<CpuMarker&>(marker).renew()] { promise->set_value(Clock::now()); });
  }
  void wait(const Marker& marker) override {
    refuse_if_capturing("wait for an event");
    submit([moment = CpuMarker::latest(marker)] { moment.wait(); });
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    submit([=] { copy_bytes(to, from, bytes); });
  }
  void fill(void* to, std::byte value, std::size_t bytes) override {
    submit([=] {
      in_parts(bytes, [=](std::size_t offset, std::size_t size) {
        std::fill_n(static_cast<std::byte*>(to) + offset, size, value);
      });
    });
  }
  void separate() override {}  // Tasks never overlap.

  Lease lease(std::size_t bytes) override {
    std::unique_lock lock{arena_mutex_};
    Arena& arena = tape_ ? tape_->arena : arena_;
    if (arena.bytes < bytes) {
      Arena larger{{cpu_.allocate(bytes), &std::free}, bytes};
      submit([outgrown = std::exchange(arena, std::move(larger))] {});
    }
    return {static_cast<std::byte*>(arena.memory.get()), std::move(lock)};
  }

  std::unique_ptr<Recording> capture(const std::function<void()>& work) override {
    refuse_if_capturing("be captured again");
    auto recording = std::make_unique<CpuRecording>();
    recording->tape = tape_ = std::make_shared<Tape>();
    try {
      work();
    } catch (...) {
      tape_.reset();
      throw;
    }
    tape_.reset();
    return recording;
  }
  void replay(const Recording& recording) override {
    submit([tape = static_cast<const CpuRecording&>(recording).tape] {
      for (const Task& task : tape->tasks) task();
    });
  }

 private:
  [[nodiscard]] bool has_worker() const { return worker_ && generation_ == fork_generation(); }
  void refuse_if_capturing(std::string_view action) const {
    if (tape_) refuse("a CPU stream cannot {} while it is being captured", action);
  }

  Cpu& cpu_;
  int generation_ = fork_generation();
  std::mutex arena_mutex_;
  Arena arena_;
  std::shared_ptr<Tape> tape_;
  std::unique_ptr<Worker> worker_;
};

std::unique_ptr<Queue> Cpu::create_queue() {
  return std::make_unique<CpuQueue>(*this, std::make_unique<Worker>());
}

std::unique_ptr<Queue> Cpu::borrow_queue(void* native) {
  if (native != nullptr)
    refuse("native is {}, but the CPU has no native streams: give null", native);
  return std::make_unique<CpuQueue>(*this, nullptr);
}

}  // namespace

std::unique_ptr<Processor> make_processor() { return std::make_unique<Cpu>(); }

void submit(Queue& queue, Task task) { static_cast<CpuQueue&>(queue).submit(std::move(task)); }

}  // namespace heddle::detail::cpu
