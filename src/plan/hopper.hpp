#pragma once

#include "core/problem.hpp"
#include "core/target.hpp"
#include "kernels/abi/hopper.hpp"
#include "plan/deal.hpp"
#include "plan/hopper_route.hpp"
#include "plan/offer.hpp"

namespace heddle::detail {

/// One way to run a problem on the Hopper kernel.
struct HopperChoice : Choice {
  abi::hopper::Config config{};

  [[nodiscard]] abi::u32 cluster_blocks() const {
    return config.tile().cluster_size() * deal.cut.cluster_k;
  }
  /// Whether one cluster alone reads each part of an operand, which then streams from memory.
  [[nodiscard]] bool streams_a() const { return order.columns == 1; }
  [[nodiscard]] bool streams_b() const { return order.rows == 1; }
  [[nodiscard]] Knobs knobs() const;
};

/// Whether wgmma takes A's and B's types, and the kernel their scales and groups.
bool hopper_multiplies(const Problem& problem);

/// The choices have no tile order yet.
Offer<HopperChoice> plan_hopper(const Request& request, const Target& target);

}  // namespace heddle::detail
