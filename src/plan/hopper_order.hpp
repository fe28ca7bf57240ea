#pragma once

#include "plan/hopper.hpp"

namespace heddle::detail {

/// Chooses the tile order and the grid for `choice.config`, as far as the pins leave them open.
void choose_order(HopperChoice& choice, const Request& request, const Target& target);

}  // namespace heddle::detail
