#pragma once

#include "core/problem.hpp"
#include "core/target.hpp"
#include "kernels/abi/portable.hpp"
#include "plan/offer.hpp"

namespace heddle::detail {

/// One way to run a problem on the portable kernel. None needs scratch.
struct PortableChoice {
  abi::portable::Config config{};
  abi::TileOrder order{};
  std::int32_t dies = 1;
  std::int32_t grid = 0;
  bool starts_early = false;  // Before the previous kernel has ended.
  double cycles = 0;          // By the cost model.

  [[nodiscard]] Knobs knobs() const;
};

Offer<PortableChoice> plan_portable(const Request& request, const Target& target);

}  // namespace heddle::detail
