#pragma once

#include "heddle/gemm.hpp"
#include "python/binding/arguments.hpp"

namespace heddle::python {

/// The keyword arguments of a product. A handle is null if its argument is absent or None.
struct Keywords {
  explicit Keywords(const nb::kwargs& given);

  GemmOptions options;  // Those that hold no array.
  bool tf32 = false;
  nb::handle out, out_dtype, c, bias, activation, epilogue, scale_a, scale_b, signals, ends;
};

}  // namespace heddle::python
