#pragma once

// What the CPU's planner and its vector code agree on.

#include <cstddef>
#include <cstdint>

#include "core/interaction.hpp"
#include "core/quantization.hpp"
#include "core/reductions.hpp"

namespace heddle::detail::cpu {

/// How a task gets at B.
enum class Method {
  packed,   ///< Through a panel, which pays once enough rows share it.
  columns,  ///< Straight from the caller's memory, where its columns are contiguous,
  rows,     ///< or its rows are.
};

/// A thread's panels for tiles of up to m x n, in elements of the sum's type. It takes k in blocks.
struct Panels {
  static constexpr std::int64_t kMaxDepth = 256;  // Except with Method::columns.
  static constexpr std::int64_t kPadding = 16;    // Keeps rows from sharing cache sets.
  static constexpr std::int64_t kAPitch = kMaxDepth + kPadding;  // With Method::packed.
  static constexpr std::int64_t kMaxARows = 48;

  Method method;
  std::int64_t m;
  std::int64_t n;
  std::int64_t depth;
  bool one_block;  // Whether `depth` covers all the work, so that rows are done once multiplied.
  std::int64_t halves = 1;  // Of B, which are multiplied in turn, each into sums of its own.

  [[nodiscard]] constexpr std::int64_t a_rows() const { return abi::min(m, kMaxARows); }
  [[nodiscard]] constexpr std::int64_t a_pitch() const {
    return method == Method::packed ? kAPitch : abi::round_up(depth, kPadding) + kPadding;
  }
  [[nodiscard]] constexpr std::int64_t sums_pitch() const { return n + kPadding; }
  /// Between A and the sums lies a block of B or, with Method::rows, that block's own sums.
  [[nodiscard]] constexpr std::int64_t block_offset() const { return a_rows() * a_pitch(); }
  [[nodiscard]] constexpr std::int64_t sums_offset() const {
    return block_offset() + (method == Method::packed ? depth * n
                             : method == Method::rows ? m * sums_pitch()
                                                      : 0);
  }
  [[nodiscard]] constexpr std::int64_t half_size() const {
    return (one_block ? a_rows() : m) * sums_pitch();
  }
  [[nodiscard]] constexpr std::int64_t size() const { return sums_offset() + halves * half_size(); }
};

/// Parts of k are whole steps, so that they start on a cache line if the operand does.
inline constexpr std::int64_t kPartStep = 64;

/// One call. The outputs of its reductions are their partial results, one for each tile.
struct Job {
  Problem problem;
  Arguments arguments;
  Panels panels;
  abi::Granule tile;
  int split;
  std::byte* partials;  // If k is split, each part and half, as a row-major D with no gaps.
  bool swapped;         // If so, it is A that has the halves.
  const abi::Segment* k_groups = nullptr;  // For each matrix of D, if k has groups.

  [[nodiscard]] const void* a(int half) const {
    return half == 1 && swapped ? arguments.up : arguments.a;
  }
  [[nodiscard]] const void* b(int half) const {
    return half == 1 && !swapped ? arguments.up : arguments.b;
  }

  [[nodiscard]] const abi::Table& a_scales(int half) const {
    return half == 1 && swapped ? arguments.tables.b[1] : arguments.tables.a;
  }
  [[nodiscard]] const abi::Table& b_scales(int half) const {
    return arguments.tables.b[swapped ? 0 : half];
  }

  /// Where a part of k starts, and the one before it ends. A part may be empty.
  [[nodiscard]] std::int64_t start_of(std::int64_t batch, int part) const {
    if (!arguments.multiplies) return 0;
    const std::int64_t k = k_groups != nullptr ? k_groups[batch].size : problem.k();
    const std::int64_t first = k_groups != nullptr ? k_groups[batch].begin : 0;
    return first + abi::min(k, abi::ceil_div(k, kPartStep) * part / split * kPartStep);
  }
};

/// A part of D, clipped to the matrix.
struct Tile {
  std::int64_t batch;  // Or group.
  std::int64_t row;
  std::int64_t column;
  std::int64_t rows;
  std::int64_t columns;
};

inline constexpr std::int64_t kFoldRows = 64;

/// A task of the dot interaction takes so many features by so much of dim at a time.
inline constexpr std::int64_t kInteractionBand = 32;
inline constexpr std::int64_t kInteractionRun = 256;

/// The vector code, as built for one instruction set.
struct Isa {
  Kernel kernel;
  int micro_rows;
  int micro_bytes;  // Of one row of the micro-kernel's sums.
  /// Computes a tile over one part of k, and stores it in D or, if k is split, among the partial
  /// sums. `memory` holds the job's panels.
  void (*compute)(const Job& job, const Tile& tile, int part, std::byte* memory);
  /// Adds up the partial sums of a block of one row, in order, and stores it in D.
  void (*reduce)(const Job& job, const Tile& row);
  /// Writes up to kFoldRows elements of one of a fold's target matrices, from `first_row` on.
  void (*fold)(const Fold& fold, const Arguments& arguments, std::byte* scratch, std::int64_t batch,
               std::int64_t first_row);
  /// For a block of a sample: its gradient or, in the forward, the pairs of its features.
  void (*interact)(const Interaction& call, const Tile& block);
  void (*quantize)(const Quantization& call, const abi::quantize::Arguments& pass, abi::Fp8 format,
                   const Tile& tile);
};

// clang-format off
namespace avx512 { Isa isa(); }
namespace avx2 { Isa isa(); }
namespace sse2 { Isa isa(); }
namespace neon { Isa isa(); }
// clang-format on

}  // namespace heddle::detail::cpu
