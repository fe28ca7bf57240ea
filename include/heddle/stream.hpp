#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

#include "heddle/device.hpp"
#include "heddle/export.hpp"

namespace heddle {

namespace detail {
class Queue;
class Marker;
}  // namespace detail

class Event;

/// Work that one device runs in order, while the caller goes on. If some of it fails, the next call
/// on the stream raises that error, and enqueues nothing.
class HEDDLE_API Stream {
 public:
  /// A stream of its own: a non-blocking one on a GPU, a thread on the CPU.
  explicit Stream(Device device);
  /// Uses the caller's `cudaStream_t` or `hipStream_t`, which must outlive the result; null is the
  /// default stream. On the CPU `native` must be null, and each operation runs before its call
  /// returns.
  static Stream borrow(Device device, void* native);

  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  /// Work already enqueued still runs.
  ~Stream();

  [[nodiscard]] Device device() const { return device_; }
  /// The `cudaStream_t` or `hipStream_t`; null on the CPU.
  [[nodiscard]] void* native() const;
  /// Blocks until all work enqueued so far is done, and raises any error that it met.
  void synchronize();
  /// Makes later work wait for the event's latest recording.
  void wait(const Event& event);
  /// Either side may be on the host or on this device. Only pinned host memory lets the caller, and
  /// other streams, go on meanwhile.
  void copy(void* to, const void* from, std::size_t bytes);
  /// Runs a function on the host, in the stream's order. It may not call Heddle or a GPU's driver.
  void enqueue(std::function<void()> function);

 private:
  friend detail::Access;
  Stream(Device device, std::shared_ptr<detail::Queue> state)
      : device_(device), state_(std::move(state)) {}
  Device device_;
  std::shared_ptr<detail::Queue> state_;
};

/// A point in a stream. One that was never recorded counts as done.
class HEDDLE_API Event {
 public:
  explicit Event(Device device);
  Event(Event&&) noexcept;
  Event& operator=(Event&&) noexcept;
  ~Event();

  /// The `cudaEvent_t` or `hipEvent_t`; null on the CPU.
  [[nodiscard]] void* native() const;
  void record(Stream& stream);
  [[nodiscard]] bool done() const;
  void synchronize() const;
  /// Waits for both events, which must have been recorded on one device.
  [[nodiscard]] double microseconds_since(const Event& start) const;

 private:
  friend detail::Access;
  friend Stream;
  Device device_;
  std::unique_ptr<detail::Marker> state_;
};

}  // namespace heddle
