#pragma once

#include <variant>
#include <vector>

#include "core/reductions.hpp"
#include "plan/hopper.hpp"
#include "plan/portable.hpp"

namespace heddle::detail {

using GpuChoice = std::variant<HopperChoice, PortableChoice>;

/// A pure function. The best choice is first, and there are at most `enough`. If none runs the
/// problem and agrees with the pins, the error says why.
std::vector<GpuChoice> plan_gpu(const Request& whole, const Target& target,
                                std::size_t enough = SIZE_MAX);

/// No kernel has a smaller one.
inline constexpr abi::Granule kLeastGranule{16, 16};

/// The request, with the scratch that is left once its reductions have the most that they may need.
/// Refuses a limit that is too low for those.
Request less_reductions(Request request);

/// They keep all that was set aside, so that a plan's scratch is enough as a limit too, and may
/// take some of what the choice leaves.
Reductions reductions_for(const Request& request, const GpuChoice& choice);

inline const Choice& common(const GpuChoice& choice) {
  return *std::visit([](const Choice& it) { return &it; }, choice);
}

inline abi::TileShape tile_of(const GpuChoice& choice) {
  return std::visit([](const auto& it) { return it.config.tile(); }, choice);
}

inline double cycles_of(const GpuChoice& choice) { return common(choice).cycles; }

inline Knobs knobs_of(const GpuChoice& choice) {
  return std::visit([](const auto& it) { return it.knobs(); }, choice);
}

}  // namespace heddle::detail
