#pragma once

#include <vector>

#include "heddle/gemm.hpp"
#include "python/binding/array.hpp"

namespace heddle::python {

/// One call from Python. Its first array gives it a library, a device and a stream, and it holds
/// what it takes until it ends. heddle/_libraries.py knows the libraries.
class Call final : public Allocator {
 public:
  enum class Use { read, written };

  struct Made {
    nb::object object;
    Array array;
  };

  Call(nb::handle first, std::string_view name);

  [[nodiscard]] Device device() const { return stream_->device(); }
  /// Null if the stream's own scratch is to be used.
  Allocator* allocator();

  Array take(nb::handle array, std::string_view name, Use use = Use::read);
  /// It may be on another device.
  Array take_anywhere(nb::handle array, std::string_view name, Use use);
  /// The library may ignore `column_major`.
  Made make(const Dims& shape, const Element& element, std::string_view name,
            bool column_major = false);
  /// Once the call has run: what was made, as an array of the first one's library.
  nb::object result(const Made& made);

  /// Calls `work(stream)` without the GIL.
  void run(const auto& work) {
    const nb::gil_scoped_release released;
    work(*stream_);
    if (waits_) stream_->synchronize();
  }

 private:
  void* allocate(std::size_t bytes, Stream& stream) override;
  void release(void* /*memory*/, Stream& /*stream*/) noexcept override {}

  nb::handle first_;
  std::string_view first_name_;
  nb::object library_;
  nb::object place_;
  Stream* stream_;
  /// Whether an array's library will go on in another stream, with no regard for this one.
  bool waits_ = false;
  std::vector<nb::object> held_;
  nb::object scratch_;
};

}  // namespace heddle::python
