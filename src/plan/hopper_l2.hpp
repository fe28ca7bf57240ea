#pragma once

// What the Hopper kernel asks of the L2 cache. Only speed depends on it.

#include "plan/hopper.hpp"

namespace heddle::detail {

/// How many blocks prefetch how many steps, while the previous launch ends.
struct HeadStart {
  abi::u32 blocks = 0;
  abi::u32 a_steps = 0;
  abi::u32 b_steps = 0;
  /// Blocks that must wait for an SM come one by one, and most of them too late.
  bool first_half_serves_all = false;
  /// How many steps before its own end this launch lets the next one start.
  abi::u32 handover = 9;
};

HeadStart head_start_for(const HopperChoice& choice, const Problem& problem, const Target& target);

abi::hopper::Eviction eviction_for(const Problem& problem, const Target& target);

}  // namespace heddle::detail
