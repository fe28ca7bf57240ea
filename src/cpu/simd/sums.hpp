#pragma once

// What becomes of products: sums, partial sums where k is split, and in the end D.

#include "cpu/simd/epilogue.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

/// i8 is multiplied as f32, which holds the sum of this many products exactly.
inline constexpr int64_t kExactProducts = (1 << 24) / (128 * 128);
static_assert(Panels::kMaxDepth <= kExactProducts);

/// The sums of i8 are unsigned, to wrap.
template <class Sum, class V>
Vector<Sum> as_sums(V product) {
  if constexpr (std::is_integral_v<Sum>) {
    return convert<Sum>(convert<std::int32_t>(product));
  } else {
    return product;
  }
}

/// Runs the epilogue on a block of whole sums.
template <class Sum>
void finish(const Job& job, BlockSums<Sum> sums, const Tile& block) {
  if constexpr (std::is_integral_v<Sum>) {
    if (job.problem.d.type != Type::i32) return Evaluator<Sum, float>{job}.finish(sums, block);
  }
  Evaluator<Sum, Sum>{job}.finish(sums, block);
}

/// Where a block starts among the sums of one part and half. Groups of rows share a matrix.
template <class Sum>
Sum* partials_of(const Job& job, const Tile& block, int part, int half) {
  const Problem& problem = job.problem;
  const int64_t matrix =
      (part * job.panels.halves + half) * problem.batch() + block.batch % problem.batch();
  return reinterpret_cast<Sum*>(job.partials) + block.column +
         (matrix * problem.m() + block.row) * problem.n();
}

/// Takes a block's sums over one part of k from a thread's panels.
template <class Sum>
void deliver(const Job& job, const Sum* first, const Tile& block, int part) {
  const BlockSums<Sum> sums{first, job.panels.sums_pitch(), job.panels.half_size()};
  if (job.split == 1) return finish(job, sums, block);
  for (int half = 0; half < job.panels.halves; ++half) {
    Sum* const to = partials_of<Sum>(job, block, part, half);
    for (int64_t row = 0; row < block.rows; ++row)
      std::memcpy(to + row * job.problem.n(), sums.at(row, 0).of(half),
                  block.columns * sizeof(Sum));
  }
}

/// Adds up the parts of a block of one row, from the first to the last, and finishes it.
template <class Sum>
void reduce_parts(const Job& job, const Tile& row) {
  constexpr int64_t kRun = 1024;
  alignas(kVectorBytes) std::array<Sum, 2 * kRun> sums;
  for (int64_t column = 0; column < row.columns; column += kRun) {
    const Tile run{row.batch, row.row, row.column + column, 1,
                   abi::min(kRun, row.columns - column)};
    for (int half = 0; half < job.panels.halves; ++half) {
      Sum* const to = &sums[half * kRun];
      clear(to, abi::round_up(run.columns, kLanes<Sum>));
      for (int part = 0; part < job.split; ++part)
        add_to(to, partials_of<Sum>(job, run, part, half), run.columns);
    }
    finish<Sum>(job, {sums.data(), 0, kRun}, run);
  }
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
