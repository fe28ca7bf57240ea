#pragma once

#include <cstddef>
#include <optional>

#include "core/problem.hpp"
#include "kernels/abi/hopper.hpp"

namespace heddle::detail {

/// How A or B reaches the Hopper kernel.
struct Route {
  Matrix source;  // m x k or n x k, in the caller's memory.
  Matrix loaded;  // What the kernel reads: the source, or its copy in scratch.
  std::optional<std::size_t> scratch_offset;
  abi::hopper::Transfer transfer;
  bool k_major;
};

/// How all of a problem's data moves, whatever the tile.
struct Routes {
  Route a;
  Route b;
  abi::hopper::Output d;
  std::size_t scratch_bytes;
};

/// An operand that TMA cannot address is repacked if the limit allows, or else loaded by element.
Routes route(const Problem& problem, std::size_t scratch_limit);

}  // namespace heddle::detail
