#pragma once

#include "core/packed.hpp"
#include "heddle/weights.hpp"

namespace heddle::detail {

/// What `pack_weights` would make, but with no memory. Refuses what it would, wherever the data
/// lies.
Packed outline_of(const ConstView& weights, Type activations, const PackOptions& options,
                  Device device, const Target& target);

}  // namespace heddle::detail
