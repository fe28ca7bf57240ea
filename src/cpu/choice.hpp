#pragma once

#include <algorithm>

#include "core/types.hpp"
#include "cpu/tile.hpp"
#include "device/processor.hpp"

namespace heddle::detail::cpu {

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

  [[nodiscard]] bool packs() const { return panels.method == Method::packed; }
  [[nodiscard]] std::int64_t sum_bytes() const { return bytes_of(info(problem.a.type).sum); }
  [[nodiscard]] std::int64_t micro_rows() const { return packs() ? isa.micro_rows : 1; }
  [[nodiscard]] std::int64_t micro_columns() const { return isa.micro_bytes / sum_bytes(); }
  [[nodiscard]] std::int64_t tile_rows() const { return abi::ceil_div(problem.m(), panels.m); }
  [[nodiscard]] std::int64_t tile_columns() const { return abi::ceil_div(problem.n(), panels.n); }
  [[nodiscard]] std::int64_t tiles() const {
    return problem.batch() * tile_rows() * tile_columns();
  }
  [[nodiscard]] Tile tile_at(std::int64_t index) const {
    const std::int64_t column = index % tile_columns() * panels.n;
    const std::int64_t row = index / tile_columns() % tile_rows() * panels.m;
    return {index / tile_columns() / tile_rows(), row, column,
            std::min(panels.m, problem.m() - row), std::min(panels.n, problem.n() - column)};
  }

  [[nodiscard]] std::size_t scratch_per_thread() const {
    const std::int64_t bytes = abi::round_up(panels.size() * sum_bytes(), kMemoryAlignment);
    return bytes <= kStackBytes ? 0 : bytes;
  }
  [[nodiscard]] Reductions reductions() const {
    return {problem, {static_cast<abi::u32>(panels.m), static_cast<abi::u32>(panels.n)}};
  }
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

}  // namespace heddle::detail::cpu
