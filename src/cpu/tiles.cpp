#include "cpu/tiles.hpp"

#include <cstring>

namespace heddle::detail::cpu {
namespace {

/// As much of a region as lies in a group of rows, which are its columns if `swapped`.
Region within(Region region, const abi::Segment& group, bool swapped) {
  std::int64_t& first = swapped ? region.column : region.row;
  std::int64_t& count = swapped ? region.columns : region.rows;
  const std::int64_t end = std::min<std::int64_t>(first + count, group.begin + group.size);
  first = std::max<std::int64_t>(first, group.begin);
  count = std::max<std::int64_t>(end - first, 0);
  region.group = group.group;
  return region;
}

void clear_region(const Matrix& matrix, void* data, const Region& region) {
  const std::int64_t bytes = bytes_of(matrix.type);
  const std::int64_t run = matrix.strides.column == 1 ? region.columns : 1;
  for (std::int64_t row = region.row; row < region.row + region.rows; ++row) {
    for (std::int64_t column = region.column; column < region.column + region.columns;
         column += run)
      std::memset(matrix.tensor(data).at<std::byte>(0, row * bytes, column * bytes), 0,
                  run * bytes);
  }
}

}  // namespace

std::vector<abi::Segment> groups_of(const Arguments& arguments) {
  std::vector<abi::Segment> groups;
  if (arguments.ends.count > 0)
    arguments.ends.for_each([&](const abi::Segment& it) { groups.push_back(it); });
  return groups;
}

Tiles::Tiles(const Choice& choice, const Region& region, const std::vector<abi::Segment>& groups)
    : choice_(choice) {
  if (choice.problem.grouping != abi::Grouping::rows || groups.empty()) {
    add(region);
    return;
  }
  for (const abi::Segment& group : groups) {
    if (group.blank) continue;
    Region own = within(region, group, choice.swap);
    if (choice.problem.epilogue.reduces()) {  // Each tile must then lie in one granule.
      Region head = own;
      head.rows = std::min(abi::round_up(own.row, choice.tile().rows) - own.row, own.rows);
      add(head);
      own.row += head.rows;
      own.rows -= head.rows;
    }
    add(own);
  }
  rest_ = within(region, groups.back(), choice.swap);
}

void Tiles::add(const Region& region) {
  regions_.push_back(region);
  firsts_.push_back(firsts_.back() + choice_.tiles(region));
}

Tile Tiles::operator[](std::int64_t index) const {
  const auto region = std::ranges::upper_bound(firsts_, index) - firsts_.begin() - 1;
  return choice_.tile_at(regions_[region], index - firsts_[region]);
}

void Tiles::clear_the_rest(const Job& job) const {
  clear_region(job.problem.d, job.arguments.d, rest_);
  for (std::size_t i = 0; i < job.problem.outputs.size(); ++i) {
    if (job.problem.epilogue.effects[i].sink == Sink::store)
      clear_region(job.problem.outputs[i], job.arguments.outputs.at(i), rest_);
  }
}

}  // namespace heddle::detail::cpu
