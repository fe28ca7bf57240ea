#include "plan/folds.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace heddle::detail {
namespace {

constexpr std::int64_t kLineBytes = 128;
constexpr std::int64_t kSectorBytes = 32;
constexpr std::int64_t kLeastColumns = 8;  // Of a slice: a thread loads as many at once.
// Not the device's own count, so that the order of a sum is the same everywhere.
constexpr std::int64_t kEnoughTasks = 128;
constexpr std::int64_t kLeastParts = 4;  // Fewer do not pay for another launch.

// A part's task reads whole cache lines, so half as many are enough. On the few SMs beside a GEMM,
// each further one costs time.
std::int64_t parts_for(Fold fold) {
  fold.target.shape.columns = kLeastParts;
  const std::int64_t most = kEnoughTasks * kLeastParts / tasks_for(fold);
  return std::min({most, std::max(most / 2, kLeastParts),
                   fold.source.shape.columns / kLeastColumns / slices_for(fold)});
}

}  // namespace

// Where a row's columns are not neighbours in memory, rows are, and enough of those lie abreast to
// fill a cache line, or only a sector if that would leave too few tasks.
abi::u32 slices_for(const Fold& fold) {
  const bool along = fold.source.strides.column == 1;
  const bool enough =
      fold.target.shape.columns > 1 ||
      bytes_of(fold.source.type, fold.source.shape.rows) >= kEnoughTasks * kLineBytes;
  const std::int64_t abreast =
      along ? 1 : (enough ? kLineBytes : kSectorBytes) / bytes_of(fold.source.type);
  return std::bit_floor(static_cast<abi::u32>(
      std::clamp<std::int64_t>(fold.source.shape.columns / kLeastColumns, along ? fold.run() : 1,
                               abi::kFoldThreads * fold.run() / abreast)));
}

abi::u32 abreast_for(const Fold& fold) { return abi::kFoldThreads * fold.run() / slices_for(fold); }

std::int64_t bands_for(const Fold& fold) {
  return abi::ceil_div(fold.target.shape.rows, abreast_for(fold));
}

std::int64_t tasks_for(const Fold& fold) {
  return bands_for(fold) * fold.target.shape.columns * fold.target.shape.batch;
}

Reductions spread(Reductions reductions, std::size_t scratch_limit) {
  for (Fold fold : std::exchange(reductions.folds, {})) {
    const std::int64_t rows = fold.target.shape.rows;
    const std::int64_t parts = parts_for(fold);
    const Matrix results{{rows, parts, fold.target.shape.batch},
                         {1, rows, rows * parts},
                         info(fold.target.type).sum,
                         kMaxAlignment};
    if (parts >= kLeastParts && reductions.scratch_bytes + room_for(results) <= scratch_limit) {
      Fold first = fold;
      first.target = fold.source = results;
      first.target_offset = fold.source_offset = reductions.scratch_bytes;
      fold.ranges = {};
      reductions.folds.push_back(first);
      reductions.scratch_bytes += room_for(results);
    }
    reductions.folds.push_back(fold);
  }
  return reductions;
}

}  // namespace heddle::detail
