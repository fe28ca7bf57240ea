#pragma once

#include "cpu/simd/arithmetic.hpp"
#include "cpu/simd/blocks.hpp"
#include "cpu/simd/scales.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

/// Each lane takes one of the source's rows. It adds a block of terms at a time, which keeps the
/// rounding errors of a long sum small.
template <class T>
void fold_band(const Fold& fold, const Arguments& arguments, std::byte* scratch, int64_t batch,
               int64_t first_row) {
  constexpr int64_t kTerms = 64;
  const bool largest = fold.sink == Sink::largest;
  const Matrix terms = fold.source.transposed();
  const void* const from = fold.from(arguments, scratch);
  const int64_t rows = abi::min(kFoldRows, terms.shape.columns - first_row);
  alignas(kVectorBytes) std::array<T, kTerms * kFoldRows> block{};
  alignas(kVectorBytes) std::array<T, kFoldRows> results{};

  const auto add = [&](int64_t matrix, int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += kTerms) {
      const int64_t count = abi::min(kTerms, end - first);
      const Tile part_of_terms{matrix, first, first_row, count, rows};
      read_any_block(block.data(), kFoldRows, terms, from, part_of_terms);
      if constexpr (std::is_floating_point_v<T>) {
        if (fold.is_scaled())
          scale_columns(block.data(), kFoldRows, fold.table(arguments), part_of_terms);
      }
      for (int64_t row = 0; row < rows; row += kLanes<T>) {
        Vector<T> part{};
        for (int64_t i = 0; i < count; ++i)
          part = joined<T>(largest, part, load<T>(&block[i * kFoldRows + row]));
        store(&results[row], joined<T>(largest, load<T>(&results[row]), part));
      }
    }
  };
  if (fold.is_ranged()) {
    fold.ranges.for_each(arguments.ends, batch, fold.members(), add);
  } else {
    for (int64_t member = 0; member < fold.members(); ++member)
      add(batch + member, 0, terms.shape.rows);
  }
  write_block(fold.target.transposed(), fold.to(arguments, scratch), {batch, 0, first_row, 1, rows},
              results.data());
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
