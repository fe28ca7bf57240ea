#pragma once

#include "plan/hopper.hpp"

namespace heddle::detail {

/// The kernel's time. It leaves out repacking, which is the same for every choice.
double estimate_microseconds(const HopperChoice& choice, const Problem& problem,
                             const Target& target);

}  // namespace heddle::detail
