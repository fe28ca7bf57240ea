#pragma once

#include "plan/hopper.hpp"

namespace heddle::detail {

/// The order of `choice`'s tiles that reads the least from memory, among those that the pins allow.
abi::TileOrder best_order(const HopperChoice& choice, const Problem& problem, const Knobs& pins,
                          const Target& target);

/// The kernel's time. It leaves out repacking, which is the same for every choice.
double estimate_microseconds(const HopperChoice& choice, const Problem& problem,
                             const Target& target);

}  // namespace heddle::detail
