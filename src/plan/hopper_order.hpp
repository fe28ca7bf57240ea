#pragma once

#include "plan/hopper.hpp"

namespace heddle::detail {

/// Chooses the bands, and adjusts the grid to them, as far as the pins leave those open.
void choose_order(HopperChoice& choice, const Request& request, const Target& target);

/// How many blocks prefetch how many steps, while the previous launch ends.
struct HeadStart {
  abi::u32 blocks = 0;
  abi::u32 a_steps = 0;
  abi::u32 b_steps = 0;
};

HeadStart head_start_for(const HopperChoice& choice, const Problem& problem, const Target& target);

}  // namespace heddle::detail
