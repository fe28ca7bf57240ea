#include "heddle/stream.hpp"

#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "runtime/registry.hpp"

namespace heddle {

using namespace detail;

namespace {

Marker& marker_of(const Event& event) { return alive(Access::state(event), "event"); }

}  // namespace

Queue& detail::queue_of(Stream& stream) {
  Queue& queue = alive(Access::state(stream), "stream");
  queue.raise_pending();
  return queue;
}

Stream::Stream(Device device) : Stream(device, processor_of(device).create_queue()) {}
Stream Stream::borrow(Device device, void* native) {
  return {device, processor_of(device).borrow_queue(native)};
}
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

void* Stream::native() const { return alive(state_, "stream").native(); }

void Stream::synchronize() {
  Queue& queue = alive(state_, "stream");
  if (queue.capturing()) refuse("a stream cannot be synchronised while it is being captured");
  queue.synchronize();
  queue.raise_pending();
}

void Stream::copy(void* to, const void* from, std::size_t bytes) {
  Queue& queue = queue_of(*this);
  if (bytes == 0) return;
  for (const auto& [name, side] : {std::pair<const char*, const void*>{"to", to}, {"from", from}}) {
    if (side == nullptr) refuse("{} is null", name);
    if (const Device owner = Device::owning(side); owner != Device::cpu())
      check_together(name, owner, "the stream", device_);
  }
  const auto [low, high] =
      std::minmax({std::bit_cast<std::uintptr_t>(to), std::bit_cast<std::uintptr_t>(from)});
  if (high - low < bytes) refuse("the {} bytes of to, at {}, overlap from, at {}", bytes, to, from);
  queue.copy(to, from, bytes);
}

void Stream::enqueue(std::function<void()> function) {
  if (!function) refuse("function is empty");
  queue_of(*this).call(std::move(function));
}

void Stream::wait(const Event& event) {
  // One maker's GPUs can wait for one another's events, but share none with anything else.
  const auto kind = [](Device device) {
    const std::string_view name = device.name();
    return name.substr(0, name.find(':'));
  };
  if (kind(device_) != kind(event.device_))
    check_together("the event", event.device_, "the stream", device_);
  queue_of(*this).wait(marker_of(event));
}

Event::Event(Device device) : device_(device), state_(processor_of(device).create_marker()) {}
Event::Event(Event&&) noexcept = default;
Event& Event::operator=(Event&&) noexcept = default;
Event::~Event() = default;

void* Event::native() const { return marker_of(*this).native(); }
bool Event::done() const { return marker_of(*this).done(); }
void Event::synchronize() const { marker_of(*this).synchronize(); }

void Event::record(Stream& stream) {
  check_together("the event", device_, "the stream", stream.device());
  queue_of(stream).record(marker_of(*this));
}

double Event::microseconds_since(const Event& start) const {
  check_together("the event", device_, "the start", start.device_);
  start.synchronize();
  synchronize();
  return marker_of(*this).microseconds_since(marker_of(start));
}

}  // namespace heddle
