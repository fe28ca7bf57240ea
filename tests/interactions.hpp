#pragma once

#include <fmt/format.h>

#include "harness/interaction_check.hpp"
#include "tests/support.hpp"

namespace heddle::test {

using harness::InteractionCase;
using harness::InteractionOperands;

/// Of small integers, so that the results must be exact.
inline InteractionCase interaction(int64_t batch, int64_t features, int64_t dim,
                                   Type type = Type::f16, const InteractionOptions& options = {}) {
  InteractionCase problem =
      harness::InteractionRow{"", batch, features, dim, type, options}.to_case();
  problem.values = Values::small_integers;
  return problem;
}

inline std::string text(const InteractionCase& problem) {
  const auto [features, dim, batch] = problem.x.matrices.shape;
  return fmt::format("{} x {}{} x {} {}", batch, features, problem.x.dense ? " + 1" : "", dim,
                     name(problem.x.matrices.type));
}

/// Between them, every way to multiply, tile, stage and store.
inline std::vector<InteractionCase> interaction_variants() {
  const InteractionOptions other{PairOrder::upper, true, 8};
  return {interaction(3, 27, 128), interaction(3, 27, 24, Type::f32, other),
          interaction(2, 70, 42, Type::tf32, other), interaction(2, 40, 1501, Type::bf16),
          interaction(1, 150, 808, Type::f16, other)};
}

}  // namespace heddle::test
