#pragma once

#include <nanobind/ndarray.h>

#include <vector>

#include "heddle/device.hpp"
#include "python/binding/arguments.hpp"

namespace heddle::python {

/// Packed memory, as an array that any library can take. The owner may be null.
nb::ndarray<nb::array_api> exported(void* data, const std::vector<std::size_t>& shape,
                                    nb::dlpack::dtype dtype, Device device, nb::handle owner);

}  // namespace heddle::python
