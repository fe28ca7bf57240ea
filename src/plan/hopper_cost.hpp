#pragma once

#include "plan/hopper.hpp"

namespace heddle::detail {

/// The SMs that clusters of `size` blocks can count on.
std::int64_t sms_for_clusters(abi::u32 size, const Target& target);

/// The time of a call, repacking included.
double estimate_microseconds(const HopperChoice& choice, const Routes& routes,
                             const Problem& problem, const Target& target);

}  // namespace heddle::detail
