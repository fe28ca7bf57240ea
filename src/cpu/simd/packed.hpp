#pragma once

// One thread's tile of D. For each block of k it packs B into strips that stay in L2, then takes A
// a few rows at a time, and sweeps each strip of those rows, from L1, across all of B's. Packed
// weights of 16 bits or more are such strips already.

#include "cpu/simd/scales.hpp"
#include "cpu/simd/strips.hpp"
#include "cpu/simd/sums.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

// The sums take three quarters of the registers.
inline constexpr int kMicroVectors = 2;
inline constexpr int kMicroRows = kVectorRegisters * 3 / 4 / kMicroVectors;
template <class T>
inline constexpr int64_t kMicroColumns = kMicroVectors * kLanes<T>;

inline constexpr int kPrefetchBytes = 768;  // Ahead in B's strips, which stream from L2.

/// Adds the product of a strip of A and a strip of B to their sums, or starts those.
template <int Rows, class Format, int64_t BPitch, class T, class Sum>
[[gnu::noinline]] void micro_kernel(const T* a, const typename Format::Stored* b, int64_t depth,
                                    Sum* sums, int64_t pitch, bool starts) {
  constexpr int kRowBytes = kMicroColumns<T> * sizeof *b;
  Vector<T> product[Rows][kMicroVectors]{};
#pragma GCC unroll 32
  for (int i = 0; i < Rows * kMicroVectors; ++i) {
    __builtin_prefetch(sums + i / kMicroVectors * pitch + i % kMicroVectors * kLanes<T>);
  }
#pragma GCC unroll 4
  for (int64_t k = 0; k < depth; ++k, b += BPitch) {
    for (int line = 0; line < kRowBytes; line += kCacheLine) {
      __builtin_prefetch(reinterpret_cast<const char*>(b) +
                         kPrefetchBytes * BPitch / kMicroColumns<T> + line);
    }
#pragma GCC unroll 32
    for (int i = 0; i < Rows * kMicroVectors; ++i) {
      const int row = i / kMicroVectors;
      const int part = i % kMicroVectors;
      product[row][part] +=
          a[row * Panels::kAPitch + k] * Format::template read<kLanes<T>>(b + part * kLanes<T>);
    }
  }
#pragma GCC unroll 32
  for (int i = 0; i < Rows * kMicroVectors; ++i) {
    Sum* to = sums + i / kMicroVectors * pitch + i % kMicroVectors * kLanes<T>;
    const Vector<Sum> addend = as_sums<Sum>(product[i / kMicroVectors][i % kMicroVectors]);
    store(to, starts ? addend : load<Sum>(to) + addend);
  }
}

/// Multiplies some rows of A by a block of B, whose strip for a column is at `strip_of(column)`.
template <class Format, int64_t BPitch, class T, class Sum>
void sweep(const T* a, auto strip_of, int64_t rows, int64_t columns, int64_t depth, Sum* sums,
           int64_t pitch, bool starts) {
  for (int64_t row = 0; row < rows;) {
    const bool alone = rows - row <= kMicroRows / 4;
    const auto multiply = alone ? micro_kernel<1, Format, BPitch, T, Sum>
                                : micro_kernel<kMicroRows, Format, BPitch, T, Sum>;
    for (int64_t column = 0; column < columns; column += kMicroColumns<T>)
      multiply(a + row * Panels::kAPitch, strip_of(column), depth, sums + row * pitch + column,
               pitch, starts);
    row += alone ? 1 : kMicroRows;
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
  const bool in_strips = job.problem.packing.any();
  const int64_t step = !in_strips && job.problem.b.strides.column == 1 ? 8 : block.rows;
  for (int64_t row = 0; row < block.rows; row += step) {
    for (int64_t column = 0; column < block.columns; column += kWidth) {
      const Tile part{block.batch, block.row + row, block.column + column,
                      abi::min(step, block.rows - row), abi::min(kWidth, block.columns - column)};
      T* const strip = panel + column * block.rows + row * kWidth;
      in_strips ? Strips{job, half}.read(strip, kWidth, part)
                : read_block(strip, kWidth, job.problem.b, job.b(half), part);
      if (by_span(job.problem.scaling.b)) scale_columns(strip, kWidth, job.b_scales(half), part);
    }
  }
}

/// Whether the micro-kernel can read a tile's packed weights where they are. Others take too long
/// to widen again for every few rows.
template <class T>
bool reads_in_place(const Job& job, const Tile& tile, int half) {
  const Problem& problem = job.problem;
  const Type type = problem.b.type;
  return problem.packing.any() && !by_span(problem.scaling.b) &&
         (type == Type::bf16 || type == Type::f32 || type == Type::f64) &&
         Strips{job, half}.run_from(tile.column) % kMicroColumns<T> == 0;
}

/// `block` is of B.
template <class T, class Sum>
void sweep_in_place(const Job& job, int half, const T* a, int64_t rows, const Tile& block,
                    Sum* sums, bool starts) {
  const auto as = [&]<class Format>(Format) {
    const auto strip_of = [&, strips = Strips{job, half}](int64_t column) {
      return strips.at<typename Format::Stored>(block.batch, block.row, block.column + column);
    };
    sweep<Format, Strips::kWidth>(a, strip_of, rows, block.columns, block.rows, sums,
                                  job.panels.sums_pitch(), starts);
  };
  if constexpr (std::is_same_v<Sum, float>) {
    if (job.problem.b.type == Type::bf16) return as(Bf16{});
  }
  if constexpr (std::is_same_v<T, Sum>) as(Plain<T>{});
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
  const bool in_place = reads_in_place<T>(job, tile, half);

  for (int64_t k = start; k == start || k < end; k += panels.depth) {
    const int64_t depth = abi::min(panels.depth, end - k);
    const Tile block{tile.batch, k, tile.column, depth, tile.columns};
    if (depth > 0 && !in_place) pack_b(b, job, half, block);

    for (int64_t first = 0; first < tile.rows; first += panels.a_rows()) {
      const int64_t rows = abi::min(panels.a_rows(), tile.rows - first);
      Sum* const sums = reinterpret_cast<Sum*>(memory) + panels.sums_offset() +
                        (panels.one_block ? 0 : first * pitch);
      Sum* const own = sums + half * panels.half_size();
      if (depth > 0) pack_a(a, job, half, {tile.batch, tile.row + first, k, rows, depth});

      if (in_place) {
        sweep_in_place(job, half, a, rows, block, own, k == start);
      } else {
        const auto strip_of = [&](int64_t column) { return b + column * depth; };
        sweep<Plain<T>, kMicroColumns<T>>(a, strip_of, rows, tile.columns, depth, own, pitch,
                                          k == start);
      }
      if (k + depth == end && half + 1 == panels.halves)
        deliver(job, sums, {tile.batch, tile.row + first, tile.column, rows, tile.columns}, part);
    }
  }
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
