#pragma once

#include <functional>
#include <memory>

#include "heddle/device.hpp"
#include "heddle/export.hpp"
#include "heddle/stream.hpp"

namespace heddle {

namespace detail {
class Recording;
}

/// Work that is captured once and replayed many times. It keeps its own scratch memory.
class HEDDLE_API Graph {
 public:
  /// Records what `work` enqueues on the stream, instead of running it, and instantiates that.
  /// Another stream joins in by waiting for an event of this one, and must be waited for in turn.
  Graph(Stream& stream, const std::function<void()>& work);
  Graph(Graph&&) noexcept;
  Graph& operator=(Graph&&) noexcept;
  /// Replays that are already enqueued still run.
  ~Graph();

  /// The `cudaGraphExec_t` or `hipGraphExec_t`; null on the CPU.
  [[nodiscard]] void* native() const;
  /// Enqueues the work, on any stream of the device. If it has calls across ranks, it follows the
  /// earlier work on those, and all of it must end within the deadline (`set_deadline`).
  void replay(Stream& stream) const;

 private:
  Device device_;
  std::unique_ptr<detail::Recording> state_;
};

}  // namespace heddle
