#pragma once

#include <optional>
#include <vector>

#include "parallel/team.hpp"

namespace heddle::detail {

/// All that decides a call's messages, and so must be the same on every rank.
struct Terms {
  bool gathers;
  // Of each row that is sent.
  Type type;
  std::int64_t width;
  std::int64_t scales;
  bool stepwise;
  std::vector<std::int64_t> rows;
};

/// Tells every rank this one's terms, or that it has none since it refused its arguments. That
/// also connects them all. Given terms, it refuses unless all ranks have the same.
void agree(Team& team, const std::optional<Terms>& own);

}  // namespace heddle::detail
