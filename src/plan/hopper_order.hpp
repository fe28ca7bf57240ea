#pragma once

#include "plan/hopper.hpp"

namespace heddle::detail {

/// Chooses the bands, and adjusts the grid to them, as far as the pins leave those open.
void choose_order(HopperChoice& choice, const Request& request, const Target& target);

}  // namespace heddle::detail
