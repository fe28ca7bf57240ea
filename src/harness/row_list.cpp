#include "harness/row_list.hpp"

#include "core/error.hpp"

namespace heddle::harness {

std::size_t RowList::add(const Row& row) {
  if (!row.count) {
    rows_.push_back(row);
    return rows_.size() - 1;
  }
  Row uncounted = row;
  uncounted.count = 0;
  const auto [place, fresh] = places_.try_emplace(uncounted, rows_.size());
  if (fresh) rows_.push_back(uncounted);
  add_calls(place->second, *row.count);
  return place->second;
}

void RowList::add_calls(std::size_t place, std::int64_t count) {
  if (__builtin_add_overflow(calls_, count, &calls_))
    detail::refuse("the counts add up to more than {} calls", INT64_MAX);
  rows_[place].count = rows_[place].count.value_or(0) + count;
}

}  // namespace heddle::harness
