#pragma once

#include "heddle/gemm.hpp"
#include "ops/interaction_call.hpp"

namespace heddle::python {

// These enqueue a call, which a Memo that this thread is filling takes note of.
void noted_gemm(const ConstView& a, const ConstView& b, const View& d, Stream& stream,
                const GemmOptions& options);
void noted_interaction(const detail::InteractionCall& call, Stream& stream);

}  // namespace heddle::python
