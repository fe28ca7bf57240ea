#pragma once

// One thread's tile of D. For each block of k it packs B into strips that stay in L2, then takes A
// a few rows at a time, and sweeps each strip of those rows, from L1, across all of B's.

#include "cpu/simd/scales.hpp"
#include "cpu/simd/sums.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

// The sums take three quarters of the registers.
inline constexpr int kMicroVectors = 2;
inline constexpr int kMicroRows = kVectorRegisters * 3 / 4 / kMicroVectors;
template <class T>
inline constexpr int64_t kMicroColumns = kMicroVectors * kLanes<T>;

inline constexpr int kPrefetchBytes = 768;  // Ahead in B's strips, which stream from L2.

/// Adds the product of a strip of A and a strip of B to their sums, or starts those.
template <class T, class Sum>
[[gnu::noinline]] void micro_kernel(const T* a, const T* b, int64_t depth, Sum* sums, int64_t pitch,
                                    bool starts) {
  Vector<T> product[kMicroRows][kMicroVectors]{};
#pragma GCC unroll 32
  for (int i = 0; i < kMicroRows * kMicroVectors; ++i) {
    __builtin_prefetch(sums + i / kMicroVectors * pitch + i % kMicroVectors * kLanes<T>);
  }
#pragma GCC unroll 4
  for (int64_t k = 0; k < depth; ++k, b += kMicroColumns<T>) {
    for (int line = 0; line < kMicroVectors * kVectorBytes; line += kCacheLine) {
      __builtin_prefetch(reinterpret_cast<const char*>(b) + kPrefetchBytes + line);
    }
#pragma GCC unroll 32
    for (int i = 0; i < kMicroRows * kMicroVectors; ++i) {
      const int row = i / kMicroVectors;
      const int part = i % kMicroVectors;
      product[row][part] += a[row * Panels::kAPitch + k] * load<T>(b + part * kLanes<T>);
    }
  }
#pragma GCC unroll 32
  for (int i = 0; i < kMicroRows * kMicroVectors; ++i) {
    Sum* to = sums + i / kMicroVectors * pitch + i % kMicroVectors * kLanes<T>;
    const Vector<Sum> addend = as_sums<Sum>(product[i / kMicroVectors][i % kMicroVectors]);
    store(to, starts ? addend : load<Sum>(to) + addend);
  }
}

/// Packs a block of A, and pads it with zeros to whole strips.
template <class T>
void pack_a(T* panel, const Job& job, int half, const Tile& block) {
  read_block(panel, Panels::kAPitch, job.problem.a, job.a(half), block);
  if (by_span(job.problem.scaling.a)) scale_rows(panel, Panels::kAPitch, job.a_scales(half), block);
  for (int64_t row = block.rows; row % kMicroRows != 0; ++row)
    clear(panel + row * Panels::kAPitch, block.columns);
}

/// Packs a block of B as strips, one after another, and pads the last with zeros.
template <class T>
void pack_b(T* panel, const Job& job, int half, const Tile& block) {
  constexpr int64_t kWidth = kMicroColumns<T>;
  if (block.columns % kWidth != 0)
    clear(panel + block.columns / kWidth * kWidth * block.rows, kWidth * block.rows);

  // Where rows are contiguous, a few at a time, so that memory is read along them.
  const int64_t step = job.problem.b.strides.column == 1 ? 8 : block.rows;
  for (int64_t row = 0; row < block.rows; row += step) {
    for (int64_t column = 0; column < block.columns; column += kWidth) {
      const Tile part{block.batch, block.row + row, block.column + column,
                      abi::min(step, block.rows - row), abi::min(kWidth, block.columns - column)};
      T* const strip = panel + column * block.rows + row * kWidth;
      read_block(strip, kWidth, job.problem.b, job.b(half), part);
      if (by_span(job.problem.scaling.b)) scale_columns(strip, kWidth, job.b_scales(half), part);
    }
  }
}

/// The panels hold T, and the sums are of the type Sum.
template <class T, class Sum>
void compute_packed(const Job& job, const Tile& tile, int part, int half, std::byte* memory) {
  const Panels& panels = job.panels;
  T* const a = reinterpret_cast<T*>(memory);
  T* const b = a + panels.block_offset();
  const int64_t pitch = panels.sums_pitch();
  const int64_t start = job.start_of(tile.batch, part);
  const int64_t end = job.start_of(tile.batch, part + 1);

  for (int64_t k = start; k == start || k < end; k += panels.depth) {
    const int64_t depth = abi::min(panels.depth, end - k);
    if (depth > 0) pack_b(b, job, half, {tile.batch, k, tile.column, depth, tile.columns});

    for (int64_t first = 0; first < tile.rows; first += panels.a_rows()) {
      const int64_t rows = abi::min(panels.a_rows(), tile.rows - first);
      Sum* const sums = reinterpret_cast<Sum*>(memory) + panels.sums_offset() +
                        (panels.one_block ? 0 : first * pitch);
      Sum* const own = sums + half * panels.half_size();
      if (depth > 0) pack_a(a, job, half, {tile.batch, tile.row + first, k, rows, depth});

      for (int64_t row = 0; row < rows; row += kMicroRows) {
        for (int64_t column = 0; column < tile.columns; column += kMicroColumns<T>) {
          micro_kernel(a + row * Panels::kAPitch, b + column * depth, depth,
                       own + row * pitch + column, pitch, k == start);
        }
      }
      if (k + depth == end && half + 1 == panels.halves)
        deliver(job, sums, {tile.batch, tile.row + first, tile.column, rows, tile.columns}, part);
    }
  }
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
