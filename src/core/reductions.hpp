#pragma once

// A call's reductions, in two steps. The GEMM writes a partial result for each granule of D to
// scratch memory. Then a fold finishes each reduction, and sums A or B.

#include <array>
#include <cstddef>
#include <optional>

#include "core/problem.hpp"
#include "kernels/abi/epilogue.hpp"

namespace heddle::detail {

/// Reduces each row of `source`, from its first column and matrix to its last, into `target`.
struct Fold {
  Sink sink;
  std::size_t slot;  // Among the outputs.
  Matrix source;     // With a matrix for each product.
  Matrix target;     // With that batch or 1, and a column for each part of the source's rows.
  std::optional<std::size_t> source_offset;  // In scratch, unless it is A or B,
  std::optional<std::size_t> target_offset;  // and unless it is the output.
  bool scales = false;                       // Whether A or B has any.
  abi::FoldRanges ranges{};

  /// How many of the source's matrices go into each of the target's.
  [[nodiscard]] std::int64_t members() const {
    return target.shape.batch == source.shape.batch ? 1 : source.shape.batch;
  }
  /// How many neighbours in memory a GPU's thread can load at once.
  [[nodiscard]] abi::u32 run() const;
  [[nodiscard]] const void* from(const Arguments& arguments, const std::byte* scratch) const;
  [[nodiscard]] bool is_ranged() const { return ranges.granule_rows != 0; }
  [[nodiscard]] bool is_scaled() const { return scales && !source_offset; }
  [[nodiscard]] const abi::Table& table(const Arguments& arguments) const {
    return sink == Sink::sums_of_a ? arguments.tables.a : arguments.tables.b[0];
  }
  [[nodiscard]] void* to(const Arguments& arguments, std::byte* scratch) const;
};

inline constexpr std::size_t kMaxFolds = 2 * kMaxTensors;

/// What a packed matrix takes of the scratch.
std::size_t room_for(const Matrix& matrix);

struct Reductions {
  Reductions(const Problem& problem, abi::Granule granule);

  /// The arguments for the GEMM, with the partial results in the place of their outputs.
  [[nodiscard]] Arguments redirected(Arguments arguments, std::byte* scratch) const;

  Few<Fold, kMaxFolds> folds;
  Few<Matrix, kMaxTensors> written;                             // By the GEMM, for each output.
  std::array<std::optional<std::size_t>, kMaxTensors> offsets;  // Of those that are in scratch.
  std::size_t scratch_bytes = 0;
  std::size_t cleared_bytes = 0;  // At its start, before the GEMM: groups of rows leave gaps.
};

}  // namespace heddle::detail
