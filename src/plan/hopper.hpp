#pragma once

#include "core/problem.hpp"
#include "core/target.hpp"
#include "kernels/abi/hopper.hpp"
#include "plan/hopper_route.hpp"
#include "plan/offer.hpp"

namespace heddle::detail {

/// One way to run a problem on the Hopper kernel.
struct HopperChoice {
  Routes routes;
  abi::hopper::Config config{};
  abi::TileOrder order{};
  std::int32_t grid = 0;
  double microseconds = 0;  // By the cost model.

  [[nodiscard]] Knobs knobs() const;
};

Offer<HopperChoice> plan_hopper(const Request& request, const Target& target);

}  // namespace heddle::detail
