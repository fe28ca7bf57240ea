#pragma once

#include <cstddef>
#include <optional>

#include "core/problem.hpp"
#include "kernels/abi/hopper.hpp"
#include "kernels/abi/repack.hpp"

namespace heddle::detail {

/// How A or B reaches the Hopper kernel. Its matrices are transposed unless it is K-major, so that
/// their rows are TMA's lines.
struct Route {
  Matrix source;  // In the caller's memory.
  Matrix loaded;  // What the kernel reads: the source, or its copy in scratch.
  std::optional<std::size_t> scratch_offset;
  bool k_major;
  abi::Grouping grouping;  // Only if it cuts this operand.
  abi::u32 k_per_element = 1;

  [[nodiscard]] abi::RepackConfig repack() const;
};

/// How all of a problem's data moves, whatever the tile.
struct Routes {
  Route a;
  Route b;
  std::optional<Route> up;  // B's second half, if there are two.
  abi::hopper::StagedTensors staged;
  std::size_t scratch_bytes;
  std::size_t scratch_left;  // For partial sums.

  [[nodiscard]] Few<Route, 3> operands() const {
    return up ? Few<Route, 3>{a, b, *up} : Few<Route, 3>{a, b};
  }
};

/// An operand is repacked if TMA cannot address it, or wgmma cannot take its layout. Empty if the
/// limit does not allow that, or padding its lines would take too much.
std::optional<Routes> route(const Problem& problem, std::size_t scratch_limit);

/// For a request that the Hopper kernel has a choice for.
Routes routes_of(const Request& request);

}  // namespace heddle::detail
