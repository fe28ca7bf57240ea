#pragma once

// What every back end gives the runtime. Nothing here knows about GEMM.

#include <boost/core/noncopyable.hpp>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "core/error.hpp"
#include "core/target.hpp"
#include "core/waiting.hpp"

namespace heddle::detail {

inline constexpr std::size_t kMemoryAlignment = 256;

/// Aligned to kMemoryAlignment. Dropping it takes effect after the work that is already enqueued.
using Memory = std::shared_ptr<void>;

/// The inside of an Event.
class Marker : boost::noncopyable {
 public:
  virtual ~Marker() = default;
  [[nodiscard]] virtual void* native() const = 0;
  [[nodiscard]] virtual bool done() const = 0;
  virtual void synchronize() const = 0;
  [[nodiscard]] virtual double microseconds_since(const Marker& start) const = 0;
};

class OpenRounds;
/// Of each group of ranks that some work has calls on.
using Spanned = std::set<std::shared_ptr<OpenRounds>>;

/// The inside of a Graph. It keeps its scratch memory alive.
class Recording : boost::noncopyable {
 public:
  virtual ~Recording() = default;
  [[nodiscard]] virtual void* native() const = 0;
  [[nodiscard]] virtual const Spanned& spanned() const = 0;
};

/// Scratch memory for the launches of one call. While it is held, no other thread can enqueue work
/// that uses the same memory.
struct Lease {
  std::byte* memory = nullptr;
  std::unique_lock<std::mutex> lock{};
};

/// Work between two markers of a queue, which must end within a deadline of its beginning.
struct Watch {
  std::shared_ptr<const Marker> begin;
  std::shared_ptr<const Marker> end;
  std::optional<Seconds> deadline;  // None if the host keeps none.
};

/// The inside of a Stream. Markers and recordings given to it are of its own device.
class Queue : boost::noncopyable, public std::enable_shared_from_this<Queue> {
 public:
  virtual ~Queue() = default;
  [[nodiscard]] virtual void* native() const = 0;
  /// The same for all queues that borrow one stream.
  [[nodiscard]] virtual const void* identity() const = 0;
  /// Throws, once, the first error that enqueued work has met so far.
  virtual void raise_pending() = 0;
  virtual void synchronize() = 0;
  virtual void record(Marker& marker) = 0;
  virtual void wait(const Marker& marker) = 0;

  /// Either side may be on the host or on this device.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  virtual void fill(void* to, std::byte value, std::size_t bytes) = 0;
  /// Keeps the next launch from overlapping the last.
  virtual void separate() = 0;
  virtual void call(std::function<void()> function) = 0;

  virtual void set_flag(const abi::Flags& flags, abi::u32 chunk) = 0;
  /// If it gives up, it sets the next `waived` flags, so that no wait for those takes as long
  /// again.
  virtual void await_flags(const abi::Flags& flags, abi::u32 first, abi::u32 end, Seconds deadline,
                           abi::u32 waived) = 0;
  virtual void advance(abi::u32* epoch) = 0;
  /// Has `synchronize` keep the deadline.
  virtual void watch(const Watch& watch) = 0;
  /// Of the capture that this queue is in.
  virtual void note_capture_spans(const std::shared_ptr<OpenRounds>& rounds) = 0;

  /// For as long as the graph lives.
  virtual void keep_if_capturing(const Memory& memory) = 0;
  /// The same memory. If this queue is being captured now, or when that is dropped, the graph keeps
  /// it.
  Memory share_with_captures(const Memory& memory) {
    keep_if_capturing(memory);
    return {memory.get(), [memory, self = weak_from_this()](void*) {
              if (const auto queue = self.lock())
                quietly([&] { queue->keep_if_capturing(memory); });
            }};
  }
  /// In this queue's order, and shared with its captures.
  virtual Memory allocate(std::size_t bytes) = 0;
  /// From this queue's arena or, during a capture, from one that lives as long as the graph.
  virtual Lease lease(std::size_t bytes) = 0;

  [[nodiscard]] virtual bool capturing() = 0;
  /// Records what `work` enqueues here, instead of running it.
  virtual std::unique_ptr<Recording> capture(const std::function<void()>& work) = 0;
  virtual void replay(const Recording& recording) = 0;
};

/// The inside of a Device. It lives until the process ends.
class Processor : boost::noncopyable {
 public:
  virtual ~Processor() = default;
  [[nodiscard]] virtual const Target& target() const = 0;
  /// If Heddle's own kernels cannot run here, the error says why.
  virtual void require_kernels() const {}
  virtual void* native() = 0;

  virtual std::shared_ptr<Queue> create_queue() = 0;
  virtual std::shared_ptr<Queue> borrow_queue(void* native) = 0;
  virtual std::unique_ptr<Marker> create_marker() = 0;

  virtual Memory allocate(std::size_t bytes) = 0;
  /// On the host, for this device to copy and to address.
  virtual Memory allocate_pinned(std::size_t bytes) = 0;
  /// Whether its kernels can address this memory of the host.
  [[nodiscard]] virtual bool is_pinned(const void* address) = 0;
  /// Blocks, and waits for no queue.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
};

}  // namespace heddle::detail
