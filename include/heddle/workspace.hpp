#pragma once

#include <cstddef>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

#include "heddle/device.hpp"
#include "heddle/export.hpp"
#include "heddle/stream.hpp"

namespace heddle {

namespace detail {
template <class Range>
concept HostRange = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                    std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>;
/// Not a temporary, which would be gone before a stream gets to it.
template <class Range>
concept LastingRange = HostRange<Range> && std::ranges::borrowed_range<Range>;
}  // namespace detail

/// A buffer on one device, aligned to 256 bytes. A failed call leaves it as it was.
///
/// A copy without a stream blocks, and waits for no stream. A copy on a stream runs in that
/// stream's order, and its host range must live until it has.
class HEDDLE_API Workspace {
 public:
  explicit Workspace(Device device, std::size_t bytes = 0);
  /// Allocates in the stream's order, and frees in its order too, so neither waits for the device.
  Workspace(Stream& stream, std::size_t bytes);
  Workspace(Workspace&& other) noexcept;
  Workspace& operator=(Workspace&& other) noexcept;
  /// The memory outlives work that is already enqueued.
  ~Workspace();

  [[nodiscard]] Device device() const { return device_; }
  /// In bytes.
  [[nodiscard]] std::size_t size() const { return size_; }
  /// Null at size 0.
  [[nodiscard]] void* data() { return size_ == 0 ? nullptr : data_.get(); }
  [[nodiscard]] const void* data() const { return size_ == 0 ? nullptr : data_.get(); }
  /// Shrinking keeps the allocation. Growing does not keep the contents.
  void resize(std::size_t bytes);
  /// The same, with any new memory in the stream's order.
  void resize(std::size_t bytes, Stream& stream);

  /// A pinned host buffer of the same size, which is made on first use. Growing replaces it.
  [[nodiscard]] std::span<std::byte> host();

  /// Resizes to the range, and copies it.
  void write(const detail::HostRange auto& from) { copy_in(std::as_bytes(std::span{from}), {}); }
  void write(detail::LastingRange auto&& from, Stream& stream) {
    copy_in(std::as_bytes(std::span{from}), &stream);
  }

  /// Fills a range of exactly this size.
  void read_to(detail::HostRange auto&& to) const {
    copy_out(std::as_writable_bytes(std::span{to}), {});
  }
  void read_to(detail::LastingRange auto&& to, Stream& stream) const {
    copy_out(std::as_writable_bytes(std::span{to}), &stream);
  }

  template <class T>
  [[nodiscard]] std::vector<T> read() const {
    std::vector<T> values(count_of(sizeof(T)));
    read_to(values);
    return values;
  }
  /// Reads after the stream's work so far, and waits for the copy.
  template <class T>
  [[nodiscard]] std::vector<T> read(Stream& stream) const {
    std::vector<T> values(count_of(sizeof(T)));
    stream.synchronize();  // The copy would block on a stuck stream, and see no deadline.
    read_to(values, stream);
    stream.synchronize();
    return values;
  }

 private:
  void copy_in(std::span<const std::byte> from, Stream* stream);
  void copy_out(std::span<std::byte> to, Stream* stream) const;
  [[nodiscard]] std::size_t count_of(std::size_t element_bytes) const;

  Device device_;
  std::shared_ptr<void> data_;
  std::shared_ptr<void> host_;
  std::weak_ptr<detail::Queue> order_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace heddle
