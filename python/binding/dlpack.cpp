// DLPack's two directions, for the libraries that _libraries.py does not know by name.

#include "python/binding/dlpack.hpp"

#include <nanobind/stl/vector.h>

#include "heddle/workspace.hpp"
#include "python/binding/array.hpp"
#include "python/binding/module.hpp"

namespace heddle::python {
namespace {

/// Gives what _libraries.py calls a description, less the device.
nb::tuple unpack(nb::handle capsule) {
  // Before DLPack 1.0 an array could not say that it is read-only, so it may be.
  const bool versioned = PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") != 0;
  nb::ndarray<> writable;
  const bool is_writable = versioned && nb::try_cast(capsule, writable, false);
  const auto array =
      is_writable ? nb::ndarray<nb::ro>{writable} : nb::cast<nb::ndarray<nb::ro>>(capsule, false);

  const nb::dlpack::dtype dtype = array.dtype();
  const Element* element = Element::find(dtype);
  const auto tuple = [&](const std::int64_t* dims) {
    return tuple_of(Dims(dims, dims + array.ndim()));
  };
  const nb::capsule owner{new nb::ndarray<nb::ro>{array},
                          [](void* it) noexcept { delete static_cast<nb::ndarray<nb::ro>*>(it); }};
  return nb::make_tuple(std::bit_cast<std::uintptr_t>(array.data()),
                        element != nullptr
                            ? std::string{element->name}
                            : fmt::format("DLPack's type {} of {} bits", dtype.code, dtype.bits),
                        tuple(array.shape_ptr()), tuple(array.stride_ptr()), is_writable, owner);
}

nb::ndarray<nb::array_api> allocate(const std::vector<std::size_t>& shape, std::string_view dtype,
                                    std::string_view device) {
  const Element& element = Element::called(dtype, "dtype");
  std::size_t bytes = element.bytes();
  for (const std::size_t size : shape) {
    if (__builtin_mul_overflow(bytes, size, &bytes))
      detail::fail(ErrorCode::out_of_memory, "the result is larger than any memory");
  }
  auto memory = std::make_unique<Workspace>(Device::named(device), std::max<std::size_t>(bytes, 1));
  Workspace& it = *memory;
  const nb::capsule owner{memory.release(),
                          [](void* own) noexcept { delete static_cast<Workspace*>(own); }};
  return exported(it.data(), shape, element.dlpack, it.device(), owner);
}

}  // namespace

nb::ndarray<nb::array_api> exported(void* data, const std::vector<std::size_t>& shape,
                                    nb::dlpack::dtype dtype, Device device, nb::handle owner) {
  const std::string& name = device.name();
  const bool on_cpu = device == Device::cpu();
  const int type = on_cpu                    ? nb::device::cpu::value
                   : name.starts_with("hip") ? nb::device::rocm::value
                                             : nb::device::cuda::value;
  const int ordinal = on_cpu ? 0 : std::stoi(name.substr(name.find(':') + 1));
  return {data, shape.size(), shape.data(), owner, nullptr, dtype, type, ordinal};
}

void define_dlpack(nb::module_& module) {
  module.def("_unpack", unpack, nb::arg("capsule"));
  module.def("_allocate", allocate, nb::arg("shape"), nb::arg("dtype"), nb::arg("device"));
}

}  // namespace heddle::python
