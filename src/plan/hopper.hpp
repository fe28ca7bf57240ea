#pragma once

#include <vector>

#include "core/problem.hpp"
#include "core/target.hpp"
#include "kernels/abi/hopper.hpp"
#include "plan/route.hpp"

namespace heddle::detail {

/// One way to run a problem on the Hopper kernel.
struct HopperChoice {
  abi::hopper::Config config{};
  abi::TileOrder order{};
  std::int32_t grid = 0;
  double microseconds = 0;  // By the cost model.

  [[nodiscard]] Knobs knobs() const;
};

struct HopperPlan {
  Routes routes;
  std::vector<HopperChoice> choices;  // The cheapest first. Never empty.
};

/// Throws for any other GPU.
void require_hopper(const Target& target);

/// A pure function. If no choice runs the problem and agrees with the pins, the error says why.
HopperPlan plan_hopper(const Request& request, const Target& target);

}  // namespace heddle::detail
