#pragma once

#include <memory>

#include "python/binding/array.hpp"

namespace heddle::python {

struct Place {
  Device device;
  std::optional<std::uintptr_t> stream;  // The current one, if the library tells it.
};

struct Held {
  nb::object object;  // It keeps the memory valid.
  Array array;
};

/// A library of arrays. This one asks a class of heddle/_libraries.py.
class Library {
 public:
  /// Libraries last as long as the process.
  static Library& of(nb::handle array, std::string_view name);

  explicit Library(nb::object script) : script_(std::move(script)) {}
  virtual ~Library() = default;

  virtual bool lends_scratch();
  virtual const Element& element(nb::handle dtype, std::string_view name);
  virtual Place place(nb::handle array, std::string_view name);
  /// For a call that runs in this library's own order.
  virtual Held describe(nb::handle array, std::string_view name, bool written, const Place& place);
  /// Describes an array, and has this library order its earlier work before the stream.
  virtual Held lend(nb::handle array, std::string_view name, bool written, const Place& place);
  /// It may ignore `column_major`.
  virtual Held make(nb::handle like, const Dims& shape, const Element& element,
                    std::string_view name, bool column_major, const Place& place);
  /// What was made, as an array of this library.
  virtual nb::object adopt(nb::handle like, const nb::object& made);

 private:
  Held ask(const char* method, nb::handle array, std::string_view name, bool written,
           const Place& place);

  nb::object script_;
};

/// `dlpack` serves where its tensors are the guests of another library.
std::unique_ptr<Library> make_pytorch(nb::object dlpack);

}  // namespace heddle::python
