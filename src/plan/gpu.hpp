#pragma once

#include <variant>
#include <vector>

#include "plan/hopper.hpp"
#include "plan/portable.hpp"

namespace heddle::detail {

using GpuChoice = std::variant<HopperChoice, PortableChoice>;

/// A pure function. The best choice is first: the Hopper kernel's come before the portable one's.
/// If none runs the problem and agrees with the pins, the error says why. Once there are
/// `enough` choices, no further kernel is planned.
std::vector<GpuChoice> plan_gpu(const Request& request, const Target& target,
                                std::size_t enough = SIZE_MAX);

inline Knobs knobs_of(const GpuChoice& choice) {
  return std::visit([](const auto& it) { return it.knobs(); }, choice);
}

}  // namespace heddle::detail
