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

/// Runs the epilogue on a block of whole sums, whose rows are padded to whole vectors.
template <class Sum>
void finish(const Job& job, const Sum* sums, int64_t pitch, const Tile& block) {
  if constexpr (std::is_integral_v<Sum>) {
    if (job.problem.d.type != Type::i32)
      return Epilogue<Sum, float>{job}.finish(sums, pitch, block);
  }
  Epilogue<Sum, Sum>{job}.finish(sums, pitch, block);
}

/// Where a block starts among one part's sums.
template <class Sum>
Sum* partials_of(const Job& job, const Tile& block, int part) {
  const Problem& problem = job.problem;
  return reinterpret_cast<Sum*>(job.partials) + block.column +
         ((part * problem.batch() + block.batch) * problem.m() + block.row) * problem.n();
}

/// Takes a block's sums over one part of k from a thread's panels.
template <class Sum>
void deliver(const Job& job, const Sum* sums, const Tile& block, int part) {
  const int64_t pitch = job.panels.sums_pitch();
  if (job.split == 1) return finish(job, sums, pitch, block);
  Sum* const to = partials_of<Sum>(job, block, part);
  for (int64_t row = 0; row < block.rows; ++row)
    std::memcpy(to + row * job.problem.n(), sums + row * pitch, block.columns * sizeof(Sum));
}

/// Adds up the parts of a block of one row, from the first to the last, and finishes it.
template <class Sum>
void reduce_parts(const Job& job, const Tile& row) {
  constexpr int64_t kRun = 1024;
  alignas(kVectorBytes) std::array<Sum, kRun> sums;
  for (int64_t column = 0; column < row.columns; column += kRun) {
    const Tile run{row.batch, row.row, row.column + column, 1,
                   abi::min(kRun, row.columns - column)};
    clear(sums.data(), abi::round_up(run.columns, kLanes<Sum>));
    for (int part = 0; part < job.split; ++part) {
      const Sum* const from = partials_of<Sum>(job, run, part);
      int64_t i = 0;
      for (; i + kLanes<Sum> <= run.columns; i += kLanes<Sum>)
        store(&sums[i], load<Sum>(&sums[i]) + load<Sum>(from + i));
      for (; i < run.columns; ++i) sums[i] += from[i];
    }
    finish(job, sums.data(), 0, run);
  }
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
