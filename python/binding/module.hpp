#pragma once

#include "python/binding/arguments.hpp"

namespace heddle::python {

/// An argument that may be anything, so that Heddle words the error.
inline auto argument(const char* name) { return nb::arg(name).none(); }

void define_dlpack(nb::module_& module);
void define_expressions(nb::module_& module);
void define_interactions(nb::module_& module);
void define_memo(nb::module_& module);
void define_products(nb::module_& module);
void define_ranks(nb::module_& module);
void define_signals(nb::module_& module);
void define_weights(nb::module_& module);

}  // namespace heddle::python
