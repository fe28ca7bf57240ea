#pragma once

#include "heddle/gemm.hpp"

namespace heddle::python {

/// `gemm`, which a Memo that this thread is filling takes note of.
void noted_gemm(const ConstView& a, const ConstView& b, const View& d, Stream& stream,
                const GemmOptions& options);

}  // namespace heddle::python
