#pragma once

#include "core/problem.hpp"
#include "heddle/gemm.hpp"

namespace heddle::detail {

/// Refuses a chunk or a pivot that is out of range. `even_chunks`, unless 0, replaces the chunk.
SignalRequest describe(const Signals& signals, const Problem& problem, std::int32_t even_chunks);

/// Refuses flags that are fewer than the chunks, or that the device cannot address.
void check_flags(const Signals& signals, const Arguments& arguments, std::int64_t chunks,
                 Device device);

}  // namespace heddle::detail
