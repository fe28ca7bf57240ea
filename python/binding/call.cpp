#include "python/binding/call.hpp"

#include <map>

namespace heddle::python {
namespace {

/// They are kept, so that their arenas are reused. The GIL guards them.
Stream& borrowed_stream(Device device, std::uintptr_t handle) {
  // Threads that shared one on the CPU would take turns with its scratch.
  thread_local Stream on_cpu = Stream::borrow(Device::cpu(), nullptr);
  if (device == Device::cpu()) return on_cpu;
  // Their owner may destroy the handles at any time, so these never end.
  static auto& streams = *new std::map<std::pair<std::string_view, std::uintptr_t>, Stream>;
  const std::pair<std::string_view, std::uintptr_t> key{device.name(), handle};
  if (const auto found = streams.find(key); found != streams.end()) return found->second;
  return streams.emplace(key, Stream::borrow(device, std::bit_cast<void*>(handle))).first->second;
}

Stream& own_stream(Device device) {
  thread_local std::map<std::string_view, Stream> streams;
  return streams.try_emplace(device.name(), device).first->second;
}

}  // namespace

Call::Call(nb::handle first, std::string_view name)
    : first_(first),
      first_name_(name),
      library_(Library::of(first, name)),
      place_(library_.place(first, name)),
      stream_(place_.stream ? borrowed_stream(place_.device, *place_.stream)
                            : own_stream(place_.device)),
      waits_(!place_.stream) {
  if (waits_) place_.stream = std::bit_cast<std::uintptr_t>(stream_.native());
}

Array Call::take_anywhere(nb::handle array, std::string_view name, Use use) {
  Library& library = Library::of(array, name);
  const bool written = use == Use::written;
  const bool is_guest = &library != &library_;
  Held it = is_guest ? library.lend(array, name, written, place_)
                     : library.describe(array, name, written, place_);
  held_.push_back(std::move(it.object));
  waits_ |= is_guest && it.array.device != Device::cpu();
  return std::move(it.array);
}

Array Call::take(nb::handle array, std::string_view name, Use use) {
  Array taken = take_anywhere(array, name, use);
  if (taken.device != device()) {
    refuse("{} is on {}, but {} is on {}; move them to one device", name, taken.device.name(),
           first_name_, device().name());
  }
  return taken;
}

void* Call::allocate(std::size_t bytes, Stream& /*stream*/) {
  const nb::gil_scoped_acquire acquired;
  scratch_.reset();
  Held it = make({static_cast<std::int64_t>(bytes)}, Element::called("uint8", ""), "scratch");
  scratch_ = std::move(it.object);
  return it.array.data;
}

}  // namespace heddle::python
