#include "parallel/shards.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/signals.hpp"

namespace heddle::detail {

Shards::Shards(std::int64_t m, std::span<const std::int64_t> rows, int rank, int size)
    : rank_(rank) {
  if (!rows.empty() && std::cmp_not_equal(rows.size(), size))
    refuse("rows has {} entries, but there are {} ranks", rows.size(), size);
  for (int it = 0; it < size; ++it) {
    const std::int64_t count = rows.empty() ? (m + size - 1 - it) / size : rows[it];
    if (count < 0 || count > kMaxExtent)
      refuse("rows[{}] is {}, but must be from 0 to {}", it, count, kMaxExtent);
    begins_.push_back(begins_.back() + count);
  }
  if (begins_.back() != m) refuse("rows adds up to {}, but m is {}", begins_.back(), m);

  // A chunk that lies in two shards waits for both, so ragged shards get shorter ones.
  const std::int64_t mean = std::max<std::int64_t>(abi::ceil_div(m, size), 1);
  const bool even = std::ranges::all_of(begins_, [&](std::int64_t it) { return it % mean == 0; });
  chunk_ = even && mean % kRoundChunk == 0 ? mean : short_chunk();
}

std::int64_t Shards::short_chunk() const {
  const std::int64_t rows = abi::ceil_div(m(), std::int64_t{kChunksPerRank} * size());
  return abi::round_up(std::max<std::int64_t>(rows, 1), 2 * kRoundChunk);
}

std::vector<std::int64_t> Shards::all_rows() const {
  std::vector<std::int64_t> all(size());
  for (int it = 0; it < size(); ++it) all[it] = rows(it);
  return all;
}

void Shards::check_own(std::int64_t count, const char* what) const {
  if (count == rows(rank_)) return;
  refuse("{} has {} rows, but rank {} has {} of the {}; the option rows gives other shares", what,
         count, rank_, rows(rank_), m());
}

std::pair<abi::u32, abi::u32> Shards::chunks_of(std::int64_t begin, std::int64_t end) const {
  if (begin == end) return {};
  return {begin / chunk_, abi::ceil_div(end, chunk_)};
}

}  // namespace heddle::detail
