#pragma once

#include "core/problem.hpp"
#include "kernels/abi/portable.hpp"

namespace heddle::detail {

/// Chooses how A, B and D move, for a tile of m x n x k and a `config` that has its instruction,
/// warps and swap.
void route(abi::portable::Config& config, const Problem& problem, abi::u32 m, abi::u32 n,
           abi::u32 k);

}  // namespace heddle::detail
