#pragma once

#include <algorithm>

#include "core/types.hpp"
#include "cpu/tile.hpp"
#include "device/processor.hpp"

namespace heddle::detail::cpu {

// The values of `stages`.
inline constexpr int kDirect = 1;
inline constexpr int kPacked = 2;

/// Whole tiles, of every matrix in the batch.
struct Region {
  std::int64_t row;
  std::int64_t column;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t group = 0;  // Of rows.
};

/// One way to run a problem. All but `swap` is in the coordinates of `problem`. Its scratch is each
/// thread's panels, the partial results of the reductions, and the partial sums.
struct Choice {
  static constexpr std::int64_t kStackBytes = 64 << 10;  // Panels up to this size need no scratch.

  Isa isa;
  bool swap;
  Problem problem;
  Panels panels;
  int threads;
  int split = 1;
  SignalRequest signals{};
  std::int64_t band = 0;  // If not 0, a tile has only so many lines, so that tiles divide chunks.

  [[nodiscard]] bool packs() const { return panels.method == Method::packed; }
  [[nodiscard]] std::int64_t sum_bytes() const { return bytes_of(problem.sum_type()); }
  [[nodiscard]] std::int64_t micro_rows() const { return packs() ? isa.micro_rows : 1; }
  [[nodiscard]] std::int64_t micro_columns() const { return isa.micro_bytes / sum_bytes(); }
  [[nodiscard]] abi::Granule tile() const {
    const auto side = [&](std::int64_t panel, bool of_columns) {
      return static_cast<abi::u32>(band != 0 && signals.kind.of_columns == of_columns ? band
                                                                                      : panel);
    };
    return {side(panels.m, false), side(panels.n, true)};
  }
  [[nodiscard]] Region whole() const { return {0, 0, problem.m(), problem.n()}; }
  [[nodiscard]] std::int64_t tiles(const Region& region) const {
    return problem.batch() * abi::ceil_div(region.rows, tile().rows) *
           abi::ceil_div(region.columns, tile().columns);
  }
  [[nodiscard]] Tile tile_at(const Region& region, std::int64_t index) const {
    const std::int64_t m = tile().rows;
    const std::int64_t n = tile().columns;
    const std::int64_t down = abi::ceil_div(region.rows, m);
    const std::int64_t across = abi::ceil_div(region.columns, n);
    const std::int64_t column = index % across * n;
    const std::int64_t row = index / across % down * m;
    return {region.group + index / across / down, region.row + row, region.column + column,
            std::min(m, region.rows - row), std::min(n, region.columns - column)};
  }

  [[nodiscard]] std::size_t scratch_per_thread() const {
    const std::int64_t bytes = abi::round_up(panels.size() * sum_bytes(), kMemoryAlignment);
    return bytes <= kStackBytes ? 0 : bytes;
  }
  [[nodiscard]] Reductions reductions() const { return {problem, tile()}; }
  [[nodiscard]] std::size_t reductions_offset() const { return threads * scratch_per_thread(); }
  [[nodiscard]] std::size_t partials_offset() const {
    return reductions_offset() + reductions().scratch_bytes;
  }
  /// It saturates, since D may fill the address space.
  [[nodiscard]] std::size_t scratch_bytes() const {
    const double partials =
        split == 1 ? 0
                   : static_cast<double>(split * panels.halves * sum_bytes()) *
                         static_cast<double>(problem.batch() * problem.m() * problem.n());
    return partials_offset() + static_cast<std::size_t>(std::min(partials, 0x1p62));
  }
};

/// The complete configuration, which plans to the same choice when it is pinned.
inline Knobs configuration(const Choice& choice) {
  const Panels& panels = choice.panels;
  return {.kernel = choice.isa.kernel,
          .tile_m = static_cast<std::int32_t>(choice.swap ? panels.n : panels.m),
          .tile_n = static_cast<std::int32_t>(choice.swap ? panels.m : panels.n),
          .tile_k = static_cast<std::int32_t>(panels.depth),
          .stages = choice.packs() ? kPacked : kDirect,
          .swap = choice.swap ? Answer::yes : Answer::no,
          .split = choice.split,
          .parts = Parts::parallel,
          .grid = choice.threads};
}

}  // namespace heddle::detail::cpu
