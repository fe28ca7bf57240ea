#pragma once

// What the CPU's planner and its vector code agree on.

#include <cstddef>
#include <cstdint>

#include "core/problem.hpp"

namespace heddle::detail::cpu {

/// A thread's panels for tiles of up to m x n, in elements of the sum's type. It packs k in blocks.
struct Panels {
  static constexpr std::int64_t kMaxDepth = 256;
  static constexpr std::int64_t kPadding = 16;  // Keeps rows from sharing cache sets.
  static constexpr std::int64_t kAPitch = kMaxDepth + kPadding;
  static constexpr std::int64_t kMaxARows = 48;

  std::int64_t m;
  std::int64_t n;
  std::int64_t depth;
  bool
      one_block;  // Whether `depth` covers k, so that rows are done as soon as they are multiplied.

  [[nodiscard]] constexpr std::int64_t a_rows() const { return abi::min(m, kMaxARows); }
  [[nodiscard]] constexpr std::int64_t sums_pitch() const { return n + kPadding; }
  [[nodiscard]] constexpr std::int64_t b_offset() const { return a_rows() * kAPitch; }
  [[nodiscard]] constexpr std::int64_t sums_offset() const { return b_offset() + depth * n; }
  [[nodiscard]] constexpr std::int64_t size() const {
    return sums_offset() + (one_block ? a_rows() : m) * sums_pitch();
  }
};

/// One call.
struct Job {
  Problem problem;
  Arguments arguments;
  Panels panels;
};

/// A part of D, clipped to the matrix.
struct Tile {
  std::int64_t batch;
  std::int64_t row;
  std::int64_t column;
  std::int64_t rows;
  std::int64_t columns;
};

/// The vector code, as built for one instruction set.
struct Isa {
  Kernel kernel;
  int micro_rows;
  int micro_bytes;  // Of one row of the micro-kernel's sums.
  /// Computes a tile over all of k, and stores it. `memory` holds the job's panels.
  void (*compute)(const Job& job, const Tile& tile, std::byte* memory);
};

// clang-format off
namespace avx512 { Isa isa(); }
namespace avx2 { Isa isa(); }
namespace sse2 { Isa isa(); }
namespace neon { Isa isa(); }
// clang-format on

}  // namespace heddle::detail::cpu
