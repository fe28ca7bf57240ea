#pragma once

#include <chrono>
#include <future>
#include <memory>
#include <optional>

#include "core/error.hpp"
#include "core/system.hpp"
#include "cpu/tape.hpp"
#include "device/processor.hpp"

namespace heddle::detail::cpu {

class CpuMarker final : public Marker {
 public:
  using Clock = std::chrono::steady_clock;
  using Moment = std::shared_future<Clock::time_point>;

  /// Where it was recorded in a capture. The pointer expires when that ends.
  struct Captured {
    std::weak_ptr<Tape> tape;
    Tape::Point point;
  };

  CpuMarker() { renew()->set_value(Clock::now()); }

  /// Starts a new recording. Those who wait for an older one go on waiting for that.
  std::shared_ptr<std::promise<Clock::time_point>> renew() {
    auto promise = std::make_shared<std::promise<Clock::time_point>>();
    const std::scoped_lock lock{mutex_};
    moment_ = promise->get_future();
    generation_ = fork_generation();
    captured_.reset();
    return promise;
  }
  void capture(Captured where) {
    const std::scoped_lock lock{mutex_};
    captured_ = std::move(where);
  }

  [[nodiscard]] std::optional<Captured> captured() const {
    const std::scoped_lock lock{mutex_};
    return captured_;
  }
  [[nodiscard]] Moment latest() const {
    const std::scoped_lock lock{mutex_};
    if (captured_) refuse("the event was recorded in a capture, and means nothing outside it");
    if (generation_ != fork_generation() && !is_past(moment_)) {
      fail(ErrorCode::unavailable,
           "the event waits for work of the process that this one was forked from");
    }
    return moment_;
  }

  [[nodiscard]] void* native() const override { return nullptr; }
  [[nodiscard]] bool done() const override { return is_past(latest()); }
  void synchronize() const override { latest().wait(); }
  [[nodiscard]] double microseconds_since(const Marker& start) const override {
    const Moment first = static_cast<const CpuMarker&>(start).latest();
    return std::chrono::duration<double, std::micro>{latest().get() - first.get()}.count();
  }

 private:
  static bool is_past(const Moment& moment) {
    return moment.wait_for(Clock::duration{}) == std::future_status::ready;
  }

  mutable std::mutex mutex_;
  Moment moment_;
  std::optional<Captured> captured_;
  int generation_ = 0;
};

}  // namespace heddle::detail::cpu
