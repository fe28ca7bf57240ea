#pragma once

#include <boost/container/small_vector.hpp>
#include <vector>

#include "cpu/choice.hpp"

namespace heddle::detail::cpu {

/// With the blank rest as the last. Empty for a call that has no groups.
std::vector<abi::Segment> groups_of(const Arguments& arguments);

/// The tiles of a region. Each group of rows starts new ones.
class Tiles {
 public:
  Tiles(const Choice& choice, const Region& region, const std::vector<abi::Segment>& groups);

  [[nodiscard]] std::int64_t size() const { return firsts_.back(); }
  [[nodiscard]] Tile operator[](std::int64_t index) const;
  /// Zeroes what has no tiles, since it follows the last group, in D and the other outputs.
  void clear_the_rest(const Job& job) const;

 private:
  void add(const Region& region);

  const Choice& choice_;
  boost::container::small_vector<Region, 1> regions_;  // Without groups, nothing is allocated.
  boost::container::small_vector<std::int64_t, 2> firsts_{
      0};  // Each region's first tile, and then the end.
  Region rest_{};
};

}  // namespace heddle::detail::cpu
