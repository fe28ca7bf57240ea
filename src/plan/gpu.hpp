#pragma once

#include <variant>
#include <vector>

#include "plan/hopper.hpp"
#include "plan/portable.hpp"

namespace heddle::detail {

using GpuChoice = std::variant<HopperChoice, PortableChoice>;

/// A pure function. The best choice is first, and there are at most `enough`. If none runs the
/// problem and agrees with the pins, the error says why.
std::vector<GpuChoice> plan_gpu(const Request& request, const Target& target,
                                std::size_t enough = SIZE_MAX);

inline const Choice& common(const GpuChoice& choice) {
  return *std::visit([](const Choice& it) { return &it; }, choice);
}

inline double cycles_of(const GpuChoice& choice) { return common(choice).cycles; }

inline Knobs knobs_of(const GpuChoice& choice) {
  return std::visit([](const auto& it) { return it.knobs(); }, choice);
}

}  // namespace heddle::detail
