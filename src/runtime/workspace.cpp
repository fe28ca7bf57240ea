#include "heddle/workspace.hpp"

#include <utility>

#include "core/error.hpp"
#include "runtime/registry.hpp"

namespace heddle {

using namespace detail;

namespace {

/// Null for a blocking copy.
Queue* queue_for(Stream* stream, Device device) {
  if (stream == nullptr) return nullptr;
  check_together("the stream", stream->device(), "the workspace", device);
  return &queue_of(*stream);
}

void copy(Device device, Queue* queue, void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  if (queue != nullptr) {
    queue->copy(to, from, bytes);
  } else {
    processor_of(device).copy(to, from, bytes);
  }
}

}  // namespace

Workspace::Workspace(Device device, std::size_t bytes)
    : device_(device),
      data_(bytes == 0 ? nullptr : processor_of(device).allocate(bytes)),
      size_(bytes),
      capacity_(bytes) {}

Workspace::Workspace(Stream& stream, std::size_t bytes)
    : device_(stream.device()),
      data_(bytes == 0 ? nullptr : queue_of(stream).allocate(bytes)),
      order_(Access::state(stream)),
      size_(bytes),
      capacity_(bytes) {}

Workspace::Workspace(Workspace&& other) noexcept
    : device_(other.device_),
      data_(std::move(other.data_)),
      host_(std::move(other.host_)),
      order_(std::move(other.order_)),
      size_(std::exchange(other.size_, 0)),
      capacity_(std::exchange(other.capacity_, 0)) {}

Workspace& Workspace::operator=(Workspace&& other) noexcept {
  Workspace taken{std::move(other)};
  std::swap(device_, taken.device_);
  std::swap(data_, taken.data_);
  std::swap(host_, taken.host_);
  std::swap(order_, taken.order_);
  std::swap(size_, taken.size_);
  std::swap(capacity_, taken.capacity_);
  return *this;
}

Workspace::~Workspace() = default;

void Workspace::resize(std::size_t bytes) {
  if (bytes > capacity_) *this = Workspace{device_, bytes};
  size_ = bytes;
}

void Workspace::resize(std::size_t bytes, Stream& stream) {
  queue_for(&stream, device_);
  if (bytes > capacity_) *this = Workspace{stream, bytes};
  size_ = bytes;
}

std::span<std::byte> Workspace::host() {
  if (size_ == 0) return {};
  if (!host_) {
    const Memory pinned = processor_of(device_).allocate_pinned(capacity_);
    const std::shared_ptr<Queue> queue = order_.lock();
    host_ = queue ? queue->share_with_captures(pinned) : pinned;
  }
  return {static_cast<std::byte*>(host_.get()), size_};
}

void Workspace::copy_in(std::span<const std::byte> from, Stream* stream) {
  Queue* queue = queue_for(stream, device_);
  const std::size_t bytes = from.size() > capacity_ ? from.size() : 0;
  Workspace larger = stream != nullptr && !order_.expired() ? Workspace{*stream, bytes}
                                                            : Workspace{device_, bytes};
  copy(device_, queue, (larger.size_ > 0 ? larger.data_ : data_).get(), from.data(), from.size());
  if (larger.size_ > 0) *this = std::move(larger);
  size_ = from.size();
}

void Workspace::copy_out(std::span<std::byte> to, Stream* stream) const {
  if (to.size() != size_)
    refuse("the range has {} bytes, but the workspace has {}", to.size(), size_);
  copy(device_, queue_for(stream, device_), to.data(), data_.get(), size_);
}

std::size_t Workspace::count_of(std::size_t element_bytes) const {
  if (size_ % element_bytes != 0) {
    refuse("the workspace's {} bytes are not a whole number of {}-byte elements", size_,
           element_bytes);
  }
  return size_ / element_bytes;
}

}  // namespace heddle
