#include "python/binding/array.hpp"

#include <array>

namespace heddle::python {
namespace {

constexpr auto kElements = std::to_array<Element>({
    {"bfloat16", Type::bf16, {4, 16, 1}},
    {"float16", Type::f16, {2, 16, 1}},
    {"float32", Type::f32, {2, 32, 1}},
    {"float64", Type::f64, {2, 64, 1}},
    {"float8_e4m3fn", Type::e4m3, {10, 8, 1}},
    {"float8_e5m2", Type::e5m2, {12, 8, 1}},
    {"float8_e4m3fnuz", Type::e4m3_fnuz, {11, 8, 1}},
    {"float8_e5m2fnuz", Type::e5m2_fnuz, {13, 8, 1}},
    {"int8", Type::i8, {0, 8, 1}},
    {"int32", Type::i32, {0, 32, 1}},
    {"bool", {}, {6, 8, 1}},
    {"uint8", {}, {1, 8, 1}},
    {"int64", {}, {0, 64, 1}},
    {"uint32", {}, {1, 32, 1}},
});

[[noreturn]] void refuse_element(std::string_view name, std::string_view what) {
  std::vector<std::string_view> names;
  for (const Element& element : kElements) {
    if (element.type) names.push_back(element.name);
  }
  refuse_type("{} is {}, which Heddle does not take there; use one of {}", what, name,
              fmt::join(names, ", "));
}

}  // namespace

std::string text(const Dims& dims) {
  return fmt::format("({}{})", fmt::join(dims, ", "), dims.size() == 1 ? "," : "");
}

nb::tuple tuple_of(const Dims& dims) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(std::ssize(dims)));
  for (std::ptrdiff_t i = 0; i < std::ssize(dims); ++i)
    PyTuple_SetItem(tuple.ptr(), i, nb::int_(dims[i]).release().ptr());
  return tuple;
}

Dims dims_of(nb::handle tuple) {
  Dims dims;
  for (const nb::handle it : nb::borrow<nb::tuple>(tuple))
    dims.push_back(nb::cast<std::int64_t>(it));
  return dims;
}

Dims packed_strides(const Dims& shape) {
  Dims strides(shape.size());
  std::uint64_t stride = 1;  // A shape for which it wraps is refused later.
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<std::int64_t>(stride);
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

std::span<const Element> Element::all() { return kElements; }

const Element& Element::called(std::string_view name, std::string_view what) {
  const auto* const found = std::ranges::find(kElements, name, &Element::name);
  if (found == kElements.end()) refuse_element(name, what);
  return *found;
}

const Element& Element::of(Type type) {
  return *std::ranges::find(kElements, std::optional{type}, &Element::type);
}

const Element* Element::find(nb::dlpack::dtype dlpack) {
  const auto* const found = std::ranges::find(kElements, dlpack, &Element::dlpack);
  return found == kElements.end() ? nullptr : found;
}

std::string dtype_name(nb::handle dtype, std::string_view what) {
  if (nb::hasattr(dtype, "__dlpack__")) refuse_type("{} is an array, but must be a dtype", what);
  const std::string full = nb::str(nb::getattr(dtype, "__name__", dtype)).c_str();
  return full.substr(full.rfind('.') + 1);
}

Type Array::type() const {
  if (packed) return packed->type();
  if (!element->type) refuse_element(element->name, name);
  return *element->type;
}

void Array::require_rank(std::size_t least, std::size_t most) const {
  if (rank() >= least && rank() <= most) return;
  refuse("{} has shape {}, but must have {} {}", name, text(shape),
         least == most ? std::to_string(least) : fmt::format("{} to {}", least, most),
         most == 1 ? "axis" : "axes");
}

void Array::add_axis(std::size_t after) {
  shape.insert(shape.end() - after, 1);
  strides.insert(strides.end() - after, 0);
}

View Array::view(Type as) const {
  const auto from_end = [&](const Dims& dims, std::size_t place, std::int64_t otherwise) {
    return place <= rank() ? dims[rank() - place] : otherwise;
  };
  return {data,
          as,
          {from_end(shape, 2, 1), from_end(shape, 1, 1), from_end(shape, 3, 1)},
          {from_end(strides, 2, 0), from_end(strides, 1, 0), from_end(strides, 3, 0)},
          device};
}

}  // namespace heddle::python
