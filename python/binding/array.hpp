#pragma once

// An array of any library, as plain data.

#include <nanobind/ndarray.h>

#include <boost/container/small_vector.hpp>
#include <optional>
#include <span>

#include "heddle/weights.hpp"
#include "python/binding/arguments.hpp"

namespace heddle::python {

using Dims = boost::container::small_vector<std::int64_t, 5>;

/// As Python prints a shape.
std::string text(const Dims& dims);
nb::tuple tuple_of(const Dims& dims);
Dims dims_of(nb::handle tuple);
Dims packed_strides(const Dims& shape);

/// A dtype, under the name that NumPy, PyTorch and JAX share.
struct Element {
  std::string_view name;
  std::optional<Type> type;  // None for those that cannot be multiplied.
  nb::dlpack::dtype dlpack;

  static std::span<const Element> all();
  /// Errors start with `what`.
  static const Element& called(std::string_view name, std::string_view what);
  static const Element& of(Type type);
  /// Null if Heddle has no use for it.
  static const Element* find(nb::dlpack::dtype dlpack);

  [[nodiscard]] std::int64_t bytes() const { return dlpack.bits / 8; }
};

/// The name of any library's dtype.
std::string dtype_name(nb::handle dtype, std::string_view what);

struct Array {
  std::string_view name;  // The argument's.
  void* data = nullptr;
  const Element* element = nullptr;
  Dims shape;
  Dims strides;
  Device device = Device::cpu();
  bool written = false;
  std::optional<ConstView> packed{};  // In place of the data and the element.
  bool has_scales = false;            // Inside, if it is packed.

  [[nodiscard]] std::size_t rank() const { return shape.size(); }
  [[nodiscard]] std::int64_t rows() const { return shape[rank() - 2]; }
  [[nodiscard]] std::int64_t columns() const { return shape.back(); }
  /// Refuses one that does not hold numbers.
  [[nodiscard]] Type type() const;

  void require_rank(std::size_t least, std::size_t most) const;
  /// Adds an axis of one element, with so many axes after it.
  void add_axis(std::size_t after);

  /// Of the last three axes, or of as many as there are.
  [[nodiscard]] View view(Type as) const;
  [[nodiscard]] View view() const { return view(type()); }
};

/// With `tf32`, f32 may be multiplied as that.
inline Type multiplied_as(Type type, bool tf32) {
  return tf32 && type == Type::f32 ? Type::tf32 : type;
}

}  // namespace heddle::python
