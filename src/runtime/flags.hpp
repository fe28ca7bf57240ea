#pragma once

#include <string_view>

#include "core/waiting.hpp"
#include "heddle/signals.hpp"

namespace heddle::detail {

Seconds current_deadline();

/// Refuses flags that are misaligned, or have two values. Errors start with `what`.
abi::Flags describe(const Flags& flags, std::string_view what);

/// Refuses flags, or an epoch, that the device cannot address.
void check_reach(const abi::Flags& flags, std::string_view what, Device device);

}  // namespace heddle::detail
