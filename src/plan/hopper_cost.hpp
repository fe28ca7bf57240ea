#pragma once

#include "plan/hopper.hpp"

namespace heddle::detail {

/// The SMs that clusters of `size` blocks can count on.
std::int64_t sms_for_clusters(abi::u32 size, const Target& target);

/// Whether the next launch of the same kernel fits beside this one.
bool runs_beside_next(const HopperChoice& choice, const Target& target);

/// The kernel's time. It leaves out repacking, which is the same for every choice.
double estimate_cycles(const HopperChoice& choice, const Request& request, const Target& target);

}  // namespace heddle::detail
