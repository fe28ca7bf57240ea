#pragma once

// One thread's tile of a D with few rows, where the time goes into reading B. For each block of k
// it widens A into a panel, and reads B once, where it lies, a few lines side by side.

#include "cpu/simd/sums.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

inline constexpr int kLines = 4;
inline constexpr int kDotRows = 3;     // Their sums with kLines columns take 12 registers.
inline constexpr int kRowVectors = 2;  // Of each row of B at a time.
/// A dot product's lanes start afresh this often, which keeps i8 exact, and rounding errors small.
inline constexpr int64_t kDotLength = 4096;
static_assert(kDotLength / kLanes<float> <= kExactProducts);
inline constexpr int64_t kAheadBytes = 256;

/// Some of B's columns or rows, each contiguous. They lie far apart, and each is followed by its
/// neighbour, so that memory sees a few long streams: adjacent lines of 2 KB were half as fast.
template <class Format, int Count>
struct Lines {
  using Stored = typename Format::Stored;

  std::array<const Stored*, Count> starts;
  int64_t length;
  int64_t stride;   // From a line to its neighbour, in elements.
  int64_t spacing;  // Between these, in lines.

  /// Those from line `first` on, in a block whose lines are its rows. Its last stands in for any
  /// past it.
  Lines(const Stored* data, int64_t stride, Shape block, int64_t first, int64_t spacing)
      : length(block.columns), stride(stride), spacing(spacing) {
    for (int i = 0; i < Count; ++i)
      starts[i] = data + abi::min(first + i * spacing, block.rows - 1) * stride;
  }

  /// Calls `step(at, run)` for every `Width` elements up to `end`, where `run(line)` is their
  /// address. A ragged last run is copied, and padded with zeros, since nothing past a line may be
  /// read.
  template <int Width, class Step>
  void for_each_run(int64_t at, int64_t end, Step step) const {
    for (; at + Width <= end; at += Width) {
      if (at * sizeof(Stored) % kCacheLine == 0) prefetch(at);
      step(at, [&](int line) { return starts[line] + at; });
    }
    if (at == end) return;
    Stored ends[Count][Width]{};
    for (int i = 0; i < Count; ++i) {
      for (int64_t j = 0; at + j < end; ++j) ends[i][j] = starts[i][at + j];
    }
    step(at, [&](int line) { return ends[line]; });
  }

 private:
  /// The hardware's prefetcher stops at each page's end, and cannot guess the next lines.
  /// Unless this is inlined first, GCC takes it for a function with no effect, and drops the call.
  [[gnu::always_inline]] void prefetch(int64_t at) const {
    int64_t ahead = at + abi::min<int64_t>(length, kAheadBytes / sizeof(Stored));
    if (ahead >= length) ahead += stride - length;
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i) __builtin_prefetch(starts[i] + ahead);
  }
};

/// Adds the products of some rows of A with some columns of B, from `start` on, to their sums.
template <int Rows, class Format, class T, class Sum>
[[gnu::noinline, gnu::flatten]] void add_dots(const T* a, const Lines<Format, kLines> columns,
                                              int64_t start, Sum* sums, const Panels& panels) {
  const int64_t a_pitch = panels.a_pitch();
  Vector<T> product[Rows][kLines]{};
  columns.template for_each_run<kLanes<T>>(
      start, abi::min(start + kDotLength, columns.length), [&](int64_t k, auto run) {
#pragma GCC unroll 8
        for (int column = 0; column < kLines; ++column) {
          const Vector<T> b = Format::template read<kLanes<T>>(run(column));
#pragma GCC unroll 4
          for (int row = 0; row < Rows; ++row)
            product[row][column] += load<T>(a + row * a_pitch + k) * b;
        }
      });
#pragma GCC unroll 32
  for (int i = 0; i < Rows * kLines; ++i) {
    sums[i / kLines * panels.sums_pitch() + i % kLines * columns.spacing] +=
        total<Sum>(as_sums<Sum>(product[i / kLines][i % kLines]));
  }
}

/// Adds some rows of B, times their factors in each row of A, to that row's sums.
template <int Count, class Format, class T>
[[gnu::noinline, gnu::flatten]] void add_rows(const T* a, int64_t a_rows,
                                              const Lines<Format, Count> rows, T* sums,
                                              const Panels& panels) {
  const int64_t a_pitch = panels.a_pitch();
  const int64_t pitch = panels.sums_pitch();
  rows.template for_each_run<kRowVectors * kLanes<T>>(
      0, rows.length, [&](int64_t column, auto run) {
        Vector<T> b[Count][kRowVectors];
#pragma GCC unroll 16
        for (int i = 0; i < Count * kRowVectors; ++i) {
          b[i / kRowVectors][i % kRowVectors] =
              Format::template read<kLanes<T>>(run(i / kRowVectors) + i % kRowVectors * kLanes<T>);
        }
        for (int64_t row = 0; row < a_rows; ++row) {
          T* const to = sums + row * pitch + column;
          Vector<T> sum[kRowVectors];
#pragma GCC unroll 2
          for (int i = 0; i < kRowVectors; ++i) sum[i] = load<T>(to + i * kLanes<T>);
#pragma GCC unroll 16
          for (int i = 0; i < Count * kRowVectors; ++i) {
            sum[i % kRowVectors] += a[row * a_pitch + i / kRowVectors * rows.spacing] *
                                    b[i / kRowVectors][i % kRowVectors];
          }
#pragma GCC unroll 2
          for (int i = 0; i < kRowVectors; ++i) store(to + i * kLanes<T>, sum[i]);
        }
      });
}

/// Adds the product of A's panel and a block of B, which starts at `b`, to the sums.
template <class Format, class T, class Sum>
void add_by_columns(const Job& job, const T* a, int64_t rows, const typename Format::Stored* b,
                    const Tile& block, Sum* sums) {
  static_assert(kDotRows == 3);
  constexpr std::array kKernels{add_dots<1, Format, T, Sum>, add_dots<2, Format, T, Sum>,
                                add_dots<3, Format, T, Sum>};
  const Panels& panels = job.panels;
  const int64_t spacing = abi::ceil_div(block.columns, kLines);
  for (int64_t column = 0; column < spacing; ++column) {
    const Lines<Format, kLines> lines{
        b, job.problem.b.strides.column, {block.columns, block.rows}, column, spacing};
    for (int64_t k = 0; k < block.rows; k += kDotLength) {
      for (int64_t row = 0; row < rows; row += kDotRows) {
        kKernels[abi::min<int64_t>(kDotRows, rows - row) - 1](
            a + row * panels.a_pitch(), lines, k, sums + row * panels.sums_pitch() + column,
            panels);
      }
    }
  }
}

/// The same. The block has sums of its own, for the reasons that kDotLength has.
template <class Format, class T, class Sum>
void add_by_rows(const Job& job, T* a, int64_t rows, const typename Format::Stored* b,
                 const Tile& block, Sum* sums) {
  const Panels& panels = job.panels;
  const int64_t stride = job.problem.b.strides.row;
  const int64_t count = rows * panels.sums_pitch();
  T* const product = a + panels.block_offset();
  clear(product, count);
  const Shape shape{block.rows, block.columns};
  const int64_t spacing = block.rows / kLines;
  for (int64_t k = 0; k < spacing; ++k)
    add_rows<kLines, Format>(a + k, rows, {b, stride, shape, k, spacing}, product, panels);
  for (int64_t k = kLines * spacing; k < block.rows; ++k)
    add_rows<1, Format>(a + k, rows, {b, stride, shape, k, 0}, product, panels);
  for (int64_t i = 0; i < count; i += kLanes<T>)
    store(sums + i, load<Sum>(sums + i) + as_sums<Sum>(load<T>(product + i)));
}

/// B has this format, A's panel holds T, and the sums are of the type Sum.
template <class Format, class T, class Sum>
void compute_direct(const Job& job, const Tile& tile, int part, int half, std::byte* memory) {
  const Panels& panels = job.panels;
  T* const a = reinterpret_cast<T*>(memory);
  Sum* const sums = reinterpret_cast<Sum*>(memory) + panels.sums_offset();
  Sum* const own = sums + half * panels.half_size();
  clear(own, tile.rows * panels.sums_pitch());

  const int64_t end = job.start_of(tile.batch, part + 1);
  for (int64_t k = job.start_of(tile.batch, part); k < end; k += panels.depth) {
    const int64_t depth = abi::min(panels.depth, end - k);
    for (int64_t row = 0; row < tile.rows; ++row)  // The lanes past the block.
      store(a + row * panels.a_pitch() + depth / kLanes<T> * kLanes<T>, Vector<T>{});
    read_block(a, panels.a_pitch(), job.problem.a, job.a(half),
               {tile.batch, tile.row, k, tile.rows, depth});

    const Tile block{tile.batch, k, tile.column, depth, tile.columns};
    const auto* b = job.problem.b.tensor(job.b(half))
                        .at<typename Format::Stored>(block.batch, block.row, block.column);
    if (panels.method == Method::columns) {
      add_by_columns<Format>(job, a, tile.rows, b, block, own);
    } else {
      add_by_rows<Format>(job, a, tile.rows, b, block, own);
    }
  }
  if (half + 1 == panels.halves) deliver(job, sums, tile, part);
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
