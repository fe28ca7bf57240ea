#pragma once

#include <string>

#include "cpu/choice.hpp"

namespace heddle::detail::cpu {

/// Gives a choice that has its method the cheapest tile and split that fit the pins and the scratch
/// limit. Empty if there are such, and otherwise the reason.
std::string complete(Choice& choice, const Request& request);

}  // namespace heddle::detail::cpu
