#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "gpu/driver.hpp"
#include "kernels/abi/signals.hpp"

namespace heddle::detail::gpu {

/// Takes the errors of a device's enqueued work to the next call on the stream that ran it. A
/// stream is known by its handle, so that any `Stream` that borrows it gets them.
class Mail {
 public:
  /// Numbers a stream, since a later one may get its handle.
  using Reader = std::uint64_t;
  static constexpr Reader kAnyStream = 0;

  /// Where a stream's work, or a capture's, leaves an error.
  struct Box {
    abi::Mailbox address;
    Reader reader = kAnyStream;
    std::optional<std::uint64_t> capture{};
    std::weak_ptr<void> life{};  // Until no work can write here.
  };

  explicit Mail(Driver& driver) : driver_(driver) {}

  /// Allocates the first boxes.
  void open();
  /// For work that is enqueued on the stream now.
  Box& box_for(StreamHandle stream);
  /// Null if none of that capture's work has asked for one.
  Box* box_of(std::uint64_t capture);
  /// For a stream that is about to be destroyed.
  void close(StreamHandle stream);
  /// Null if there is none. Unless some stream has one, it takes no lock.
  std::exception_ptr take(StreamHandle stream);

  // The driver's own threads may call these two.
  void post(const Box& box, const std::exception_ptr& error);
  /// What the box holds already stays with the reader that it had.
  void hand_over(Box& box, Reader reader);

 private:
  struct Address {
    Box* box;
    std::shared_ptr<void> life;
  };

  void add_page();
  // These need the lock.
  Box* find(std::uint64_t capture);
  /// Null if the page is used up.
  Box* spare_box();
  void empty_boxes();
  void deliver(Reader reader, const std::exception_ptr& error);

  Driver& driver_;
  std::atomic<abi::u32*> alarm_ = nullptr;
  std::atomic<bool> alert_ = false;  // From before an alarm is cleared until every error is taken.
  std::mutex mutex_;  // The driver's own threads take it, so no driver call is made under it.
  std::deque<Box> boxes_;
  std::span<abi::Report> unused_;
  std::map<StreamHandle, Address> streams_;
  std::map<Reader, std::exception_ptr> errors_;
  Reader last_reader_ = kAnyStream;
};

}  // namespace heddle::detail::gpu
