#pragma once

#include <vector>

#include "core/target.hpp"
#include "cpu/choice.hpp"

namespace heddle::detail::cpu {

/// The ways to run a request, the best first. If there is none, the error says why.
std::vector<Choice> plan(const Request& request, const Target& target);

}  // namespace heddle::detail::cpu
