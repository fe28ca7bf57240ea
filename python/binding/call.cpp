#include "python/binding/call.hpp"

#include <map>

namespace heddle::python {
namespace {

nb::object library_of(nb::handle array, std::string_view name) {
  // It is never released, since the interpreter may end first. Importing may let go of the GIL, so
  // an initializer's lock could deadlock.
  static nb::handle find;
  if (!find) find = nb::getattr(nb::module_::import_("heddle._libraries"), "library_of").release();
  nb::object library = find(array.type());
  if (library.is_none()) {
    refuse_type(
        "{} is of type {}, but must be an array of NumPy, PyTorch or another library that "
        "has DLPack",
        name, class_of(array));
  }
  return library;
}

Device device_named(nb::handle name) { return Device::named(nb::cast<std::string_view>(name)); }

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

Dims dims_of(nb::handle tuple) {
  Dims dims;
  for (const nb::handle it : nb::borrow<nb::tuple>(tuple))
    dims.push_back(nb::cast<std::int64_t>(it));
  return dims;
}

}  // namespace

Call::Call(nb::handle first, std::string_view name)
    : first_(first),
      first_name_(name),
      library_(library_of(first, name)),
      place_(library_.attr("place")(first, name)) {
  const auto place = nb::borrow<nb::tuple>(place_);
  const Device device = device_named(place[0]);
  waits_ = place[1].is_none();
  stream_ =
      waits_ ? &own_stream(device) : &borrowed_stream(device, nb::cast<std::uintptr_t>(place[1]));
  if (waits_) place_ = nb::make_tuple(place[0], std::bit_cast<std::uintptr_t>(stream_->native()));
}

Allocator* Call::allocator() {
  return nb::cast<bool>(library_.attr("lends_scratch")) ? this : nullptr;
}

Array Call::take_anywhere(nb::handle array, std::string_view name, Use use) {
  const nb::object library = library_of(array, name);
  const bool written = use == Use::written;
  const bool is_guest = !library.is(library_);
  const auto it = nb::steal<nb::tuple>(
      library.attr(is_guest ? "lend" : "describe")(array, name, written, place_).release());
  held_.push_back(it);
  const Device device = device_named(it[4]);
  waits_ |= is_guest && device != Device::cpu();
  if (written && !nb::cast<bool>(it[5]))
    refuse("{} is read-only, but the call writes it; give a writable array", name);
  return {name,
          std::bit_cast<void*>(nb::cast<std::uintptr_t>(it[0])),
          &Element::called(nb::cast<std::string_view>(it[1]), name),
          dims_of(it[2]),
          dims_of(it[3]),
          device,
          written};
}

Array Call::take(nb::handle array, std::string_view name, Use use) {
  Array taken = take_anywhere(array, name, use);
  if (taken.device != device()) {
    refuse("{} is on {}, but {} is on {}; move them to one device", name, taken.device.name(),
           first_name_, device().name());
  }
  return taken;
}

Call::Made Call::make(const Dims& shape, const Element& element, std::string_view name,
                      bool column_major) {
  nb::object object = library_.attr("empty")(first_, tuple_of(shape), element.name, column_major);
  // Taking it as read spares the library its bookkeeping for an array that is overwritten.
  Array array = take(object, name);
  array.written = true;
  return {std::move(object), std::move(array)};
}

nb::object Call::result(const Made& made) { return library_.attr("adopt")(first_, made.object); }

void* Call::allocate(std::size_t bytes, Stream& /*stream*/) {
  const nb::gil_scoped_acquire acquired;
  scratch_.reset();
  scratch_ = library_.attr("empty")(first_, nb::make_tuple(bytes), "uint8", false);
  return std::bit_cast<void*>(
      nb::cast<std::uintptr_t>(library_.attr("describe")(scratch_, "scratch", false, place_)[0]));
}

}  // namespace heddle::python
