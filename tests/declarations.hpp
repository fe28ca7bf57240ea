#pragma once

#include <gtest/gtest.h>

#include <type_traits>
#include <utility>
#include <vector>

namespace heddle::detail {

/// Whether two functions' arguments go to the same registers, at the same widths.
template <class R, class... Ours, class S, class... Theirs>
constexpr bool passed_alike(R (* /*ours*/)(Ours...), S (* /*theirs*/)(Theirs...)) {
  return ((sizeof(Ours) == sizeof(Theirs) &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>) &&
          ...);
}

/// Pairs of Heddle's number and the header's.
inline void expect_equal(const std::vector<std::pair<int, int>>& numbers) {
  for (const auto& [ours, theirs] : numbers) EXPECT_EQ(ours, theirs);
}

#define HEDDLE_COMPARE(name, ...)                                                               \
  EXPECT_TRUE(                                                                                  \
      passed_alike(static_cast<int (*)(__VA_ARGS__)>(nullptr), std::decay_t<decltype(name)>{})) \
      << #name;

}  // namespace heddle::detail
