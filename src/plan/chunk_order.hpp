#pragma once

// The order of tiles for a call with signals, which finishes one chunk after another.

#include "core/problem.hpp"
#include "plan/offer.hpp"

namespace heddle::detail {

/// Pins the bands to lie along the chunks. Refuses a pin that says otherwise.
void pin_bands_along_chunks(Request& request);

/// Whether a cluster would lie in two chunks although they are round, or its tile divides them.
bool straddles_needlessly(const abi::TileShape& tile, const Request& request);

/// Keeps each band within a chunk, and starts the walk at the pivot.
void follow_chunks(Choice& choice, const abi::TileShape& tile, const Request& request);

}  // namespace heddle::detail
