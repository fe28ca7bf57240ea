#pragma once

// One thread's part of a sample of the dot interaction. Both directions take X as it lies, with
// vectors along dim, so nothing is transposed.

#include "cpu/simd/samples.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

// The sums take half of the registers.
inline constexpr int kBlockRows = 4;
inline constexpr int kBlockColumns = kVectorRegisters / 2 / kBlockRows;

using Square = float[kInteractionBand + 1][kInteractionBand];  // One row more may be read.

/// Lane i is the total of vector First + i. It is a transposition that adds as it goes.
template <int First, int Apart = 1>
[[gnu::always_inline]] inline Vector<float> totals(const auto& vectors) {
  if constexpr (Apart == kLanes<float>) {
    return vectors[First];
  } else {
    constexpr std::make_integer_sequence<int, kLanes<float>> kSequence;
    const Vector<float> x = totals<First, 2 * Apart>(vectors);
    const Vector<float> y = totals<First + Apart, 2 * Apart>(vectors);
    return interleave<0>(x, y, kSequence) + interleave<kLanes<float> / 2>(x, y, kSequence);
  }
}

/// Adds a block of the dot products of two panels' rows to a square's.
[[gnu::noinline]] inline void add_dots(const float* left, const float* right, int64_t depth,
                                       float* square) {
  constexpr int kCount = kBlockRows * kBlockColumns;
  Vector<float> sums[kCount];
#pragma GCC unroll 16
  for (Vector<float>& sum : sums) sum = Vector<float>{};
  for (int64_t k = 0; k < depth; k += kLanes<float>) {
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) {
      sums[i] += load<float>(left + i / kBlockColumns * SamplePanel::kPitch + k) *
                 load<float>(right + i % kBlockColumns * SamplePanel::kPitch + k);
    }
  }
  float dots[kCount];
  [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
    (store(dots + I * kLanes<float>, totals<I * kLanes<float>>(sums)), ...);
  }(std::make_integer_sequence<int, kCount / kLanes<float>>{});
#pragma GCC unroll 4
  for (int row = 0; row < kBlockRows; ++row, square += kInteractionBand) {
    store(square, load<float, kBlockColumns>(square) +
                      load<float, kBlockColumns>(dots + row * kBlockColumns));
  }
}

/// The pairs of two bands. A block's rows past a band's end are zeros.
inline void multiply_bands(const Interaction& call, int64_t sample, Band lines, Band others,
                           NextSample& next) {
  const bool same = lines.first == others.first;
  SamplePanel panels[2];
  alignas(kCacheLine) Square square{};
  const int64_t dim = call.packing.dim;
  for (int64_t k = 0; k < dim; k += kInteractionRun) {
    const int64_t depth = abi::min(kInteractionRun, dim - k);
    const auto read = [&](SamplePanel& panel, Band band) {
      panel.read(call.x, {sample, band.first, k, band.size, depth});
      for (int64_t row = band.size; row % kBlockRows != 0; ++row)
        clear(panel.rows[row], abi::round_up(depth, kLanes<float>));
    };
    read(panels[0], lines);
    if (!same) read(panels[1], others);
    for (int64_t line = 0; line < lines.size; line += kBlockRows) {
      const int64_t begin = same && call.packing.upper ? line : 0;
      const int64_t end =
          abi::min(others.size, same && !call.packing.upper ? line + kBlockRows : INT64_MAX);
      for (int64_t other = begin; other < end; other += kBlockColumns) {
        next.prefetch_a_feature();
        add_dots(panels[0].rows[line], panels[same ? 0 : 1].rows[other], depth,
                 &square[line][other]);
      }
    }
  }
  PairRuns pairs{call, sample, lines, others};
  pairs.for_each([&](const PairRuns::Run& run) {
    // A whole row's length is quicker to copy, and the next run overwrites the surplus.
    std::memcpy(run.values, &square[run.line][run.other], sizeof square[0]);
  });
  pairs.write();
}

/// The runs of the packed row that belong to a band. The first band also has its two ends.
inline void interact_forward(const Interaction& call, const Tile& block) {
  const abi::interaction::Packing& packing = call.packing;
  const Band lines{block.row, block.rows};
  NextSample next{call, call.x, block};
  const int64_t end = packing.upper ? packing.features : lines.first + 1;
  for (int64_t first = packing.upper ? lines.first : 0; first < end; first += kInteractionBand)
    multiply_bands(call, block.batch, lines, Band::at(call, first), next);
  if (block.row > 0) return;

  const int64_t used = packing.dim + packing.pairs();
  const int64_t bytes = bytes_of(call.type);
  float zero = 0;
  copy_elements(from_element(call.packed, 0, block.batch, 0),
                from_element(call.x.first, block.batch, 0, 0), packing.dim, bytes);
  copy_elements(from_element(call.packed, 0, block.batch, used), {&zero}, packing.width - used,
                bytes);
}

/// The part of the symmetric matrix that two bands make.
inline void read_square(Square& square, const Interaction& call, int64_t sample, Band rows,
                        Band columns) {
  const bool same = rows.first == columns.first;
  const bool by_rows = same || (rows.first < columns.first) == call.packing.upper;
  PairRuns pairs{call, sample, by_rows ? rows : columns, by_rows ? columns : rows};
  pairs.read();
  clear(square[0], kInteractionBand * kInteractionBand);
  pairs.for_each([&](const PairRuns::Run& run) {
    for (int64_t i = 0; i < run.count; ++i) {
      const float value = run.values[i];
      if (by_rows) square[run.line][run.other + i] = value;
      if (same || !by_rows) square[run.other + i][run.line] = value;
    }
  });
  for (int64_t i = 0; i < rows.size && same; ++i) square[i][i] *= 2;
}

/// Adds a few rows of a square times so many vectors of a panel's width to their sums, or starts
/// those.
template <int Vectors>
[[gnu::noinline]] void add_products(const float* square, const float* x, int64_t depth, float* to,
                                    bool starts) {
  Vector<float> sums[kBlockRows * Vectors]{};
  for (int64_t k = 0; k < depth; ++k, x += SamplePanel::kPitch) {
#pragma GCC unroll 16
    for (int i = 0; i < kBlockRows * Vectors; ++i) {
      sums[i] +=
          square[i / Vectors * kInteractionBand + k] * load<float>(x + i % Vectors * kLanes<float>);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kBlockRows * Vectors; ++i) {
    float* sum = to + i / Vectors * SamplePanel::kPitch + i % Vectors * kLanes<float>;
    store(sum, starts ? sums[i] : load<float>(sum) + sums[i]);
  }
}

/// Stores a few rows of the gradient, and with feature 0 what the upstream's first columns give.
inline void store_gradient(const Interaction& call, const Tile& block, float* sums) {
  const auto [sample, row, column, rows, columns] = block;
  const int64_t dense = row == 0 ? 1 : 0;
  if (row == 0 && call.adds_dense_grad) {
    float upstream[kInteractionRun];
    read_block(upstream, 0, call.packed.matrix, call.packed.data, {0, sample, column, 1, columns});
    add_to(sums, upstream, columns);
  }
  if (row == 0 && call.dense_grad.data != nullptr) {
    copy_elements(from_element(call.dense_grad, 0, sample, column),
                  from_element(call.packed, 0, sample, column), columns, bytes_of(call.type));
  }
  const auto& first = call.grad.first;
  const auto& rest = call.grad.rest;
  if (row == 0)
    write_block(first.matrix, first.tensor().data, {sample, 0, column, 1, columns}, sums);
  write_block(rest.matrix, rest.tensor().data,
              {sample, row + dense - 1, column, rows - dense, columns},
              sums + dense * SamplePanel::kPitch, SamplePanel::kPitch);
}

/// A block of the gradient. Rows are stored as they are finished, while the next are multiplied.
inline void interact_backward(const Interaction& call, const Tile& block) {
  constexpr int64_t kWide = kBlockColumns * kLanes<float>;
  const auto [sample, first_row, column, rows, columns] = block;
  const int64_t features = call.packing.features;
  std::array next{NextSample{call, call.x, block}, NextSample{call, call.grad, block}};
  SamplePanel x;
  SamplePanel all_sums;
  alignas(kCacheLine) Square square;
  for (int64_t k = 0; k < features; k += kInteractionBand) {
    const Band band = Band::at(call, k);
    read_square(square, call, sample, {first_row, rows}, band);
    x.read(call.x, {sample, k, column, band.size, columns});
    for (int64_t row = 0; row < rows; row += kBlockRows) {
      float* const sums = all_sums.rows[features <= kInteractionBand ? 0 : row];
      for (int64_t done = 0; done < columns;) {
        const bool wide = done + kWide <= columns;
        for (int i = 0; i < 4; ++i) next[i % 2].prefetch_a_feature();
        const auto add = wide ? add_products<kBlockColumns> : add_products<1>;
        add(square[row], &x.rows[0][done], band.size, sums + done, k == 0);
        done += wide ? kWide : kLanes<float>;
      }
      if (k + band.size < features) continue;
      store_gradient(
          call,
          {sample, first_row + row, column, abi::min<int64_t>(kBlockRows, rows - row), columns},
          sums);
    }
  }
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
