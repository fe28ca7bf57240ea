#pragma once

#include <vector>

#include "plan/hopper.hpp"
#include "tests/support.hpp"

namespace heddle::test {

using detail::h100;

/// What `gemm` would ask the planner for a case.
detail::Request request_for(const Case& problem, GemmOptions options = {});

struct Variant {
  Case problem;
  GemmOptions options;
};

/// Every tile on the planner's menu, several times: with the layouts, types, swaps, clusters and
/// paths in turn. Each problem has ragged edges, and more tiles than blocks.
const std::vector<Variant>& hopper_variants();

}  // namespace heddle::test
