#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "gpu/driver.hpp"
#include "kernels/abi/signals.hpp"

namespace heddle::detail::gpu {

/// Takes the errors of a device's enqueued work to the next call on the stream that ran it. Each
/// stream has a box, by its handle, so that any `Stream` that borrows it finds them. So has each
/// capture.
class Mail {
 public:
  struct Box {
    abi::Mailbox address;
    std::exception_ptr thrown{};
    std::optional<StreamHandle> reader{};  // If it is not known, any stream.
    std::optional<std::uint64_t> capture{};
    std::weak_ptr<void> graph{};
  };

  explicit Mail(Driver& driver) : driver_(driver) {}

  /// Allocates the first boxes, which may block behind a kernel that waits.
  void open();
  /// For work that is enqueued on the stream now.
  Box& box_for(StreamHandle stream);
  /// It does not call the driver.
  void post(Box& box, std::exception_ptr thrown);
  /// A capture's errors are for the stream that replays it.
  void redirect(std::uint64_t capture, StreamHandle stream);

  /// Null if there is none. Unless some box is full, it only reads a word.
  std::exception_ptr take(StreamHandle stream);
  /// For a stream that is destroyed, since another may get its handle.
  void discard(StreamHandle stream);

 private:
  void add_page();
  /// Null if the page is used up. The lock must be held.
  Box* spare_box();

  Driver& driver_;
  std::atomic<abi::u32*> alarm_ = nullptr;
  std::atomic<bool> alert_ = false;  // Holds an alarm from before it is cleared until all is read.
  std::mutex mutex_;  // The driver's own threads take it, so no driver call is made under it.
  std::deque<Box> boxes_;
  std::span<abi::Report> unused_;
};

}  // namespace heddle::detail::gpu
