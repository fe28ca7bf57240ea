#pragma once

#include <vector>

#include "core/target.hpp"
#include "cpu/tile.hpp"

namespace heddle::detail::cpu {

Target describe_host();

/// The instruction sets that this machine runs, the fastest first.
std::vector<Isa> host_isas();

}  // namespace heddle::detail::cpu
