#pragma once

#include "heddle/gemm.hpp"
#include "python/binding/library.hpp"

namespace heddle::python {

/// One call from Python. Its first array gives it a library, a device and a stream, and it holds
/// what it takes until it ends.
class Call final : public Allocator {
 public:
  enum class Use { read, written };

  Call(nb::handle first, std::string_view name);

  [[nodiscard]] Device device() const { return place_.device; }
  /// Null if the stream's own scratch is to be used.
  Allocator* allocator() { return library_.lends_scratch() ? this : nullptr; }
  [[nodiscard]] const Element& element(nb::handle dtype, std::string_view name) const {
    return library_.element(dtype, name);
  }

  Array take(nb::handle array, std::string_view name, Use use = Use::read);
  /// It may be on another device.
  Array take_anywhere(nb::handle array, std::string_view name, Use use);
  /// The library may ignore `column_major`.
  Held make(const Dims& shape, const Element& element, std::string_view name,
            bool column_major = false) {
    return library_.make(first_, shape, element, name, column_major, place_);
  }
  /// Once the call has run: what was made, as an array of the first one's library.
  nb::object result(const Held& made) { return library_.adopt(first_, made.object); }

  /// Calls `work(stream)` without the GIL.
  void run(const auto& work) {
    const nb::gil_scoped_release released;
    work(stream_);
    if (waits_) stream_.synchronize();
  }

 private:
  void* allocate(std::size_t bytes, Stream& stream) override;
  void release(void* /*memory*/, Stream& /*stream*/) noexcept override {}

  nb::handle first_;
  std::string_view first_name_;
  Library& library_;
  Place place_;
  Stream& stream_;
  /// Whether an array's library will go on in another stream, with no regard for this one.
  bool waits_;
  boost::container::small_vector<nb::object, 8> held_;
  nb::object scratch_;
};

}  // namespace heddle::python
