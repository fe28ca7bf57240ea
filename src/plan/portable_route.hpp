#pragma once

#include "core/architecture.hpp"
#include "core/problem.hpp"
#include "kernels/abi/portable.hpp"

namespace heddle::detail {

/// What 8-bit values become on their way into shared memory, if the instruction cannot take them.
Type wide_type(const Problem& problem);

/// Of an element of A or B in shared memory.
abi::u32 staged_bytes(const Problem& problem, const Architecture& architecture);

/// Chooses how A, B and D move, for a tile of m x n x k and a `config` that has its instruction,
/// warps and swap.
void route(abi::portable::Config& config, const Problem& problem, abi::u32 m, abi::u32 n,
           abi::u32 k);

}  // namespace heddle::detail
