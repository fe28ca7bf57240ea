#pragma once

// A consumer cannot wait for global memory at every step, and TMA cannot take a table of any
// strides. So a spare warp, the porter, copies each stage's scales, zero points and places of
// sparse values beside it.

#include "kernels/common/signals.cuh"
#include "kernels/hopper/pipeline.cuh"

namespace heddle::kernel::hopper {

/// Reads nothing outside the work, whose rows may not have arrived.
template <Config C, u32 Number>
void carry_excerpt(const Table& table, const Work& work, u32 k, u32 excerpts) {
  constexpr Excerpt kIt = C.excerpt(Number);
  if constexpr (kIt.entry_bytes > 0) {
    const Range lines = kIt.of_b ? work.columns : work.rows;
#pragma unroll
    for (u32 span = 0; span < kIt.spans; ++span) {
      const u32 at = k + span * C.scaling.span;
#pragma unroll
      for (u32 first = 0; first < kIt.entries; first += kWarpLanes) {
        const u32 line = (first + lane_index()) * kIt.lines_per_entry;
        if (first + kWarpLanes > kIt.entries && first + lane_index() >= kIt.entries) continue;
        start_copy<kIt.entry_bytes>(
            {excerpts + lane_index() * kIt.entry_bytes, kIt.at(span, first)},
            table.at<Bits<kIt.entry_bytes>>(work.batch, lines.begin + line, at),
            line < lines.size && at < work.k.begin + work.k.size);
      }
    }
  }
}

template <Config C>
void carry_tables(Scheduler tiles, const Tables& tables, const Signals* signals) {
  constexpr u32 kDepth = C.a.depth();
  Ring<C> ring;
  wait_for_previous_kernel();
  for (; !tiles.done(); tiles.next()) {
    const Work work = tiles.work();
    if constexpr (C.signalling.waits) await_chunks<C.signalling>(*signals, work);
#pragma unroll 1
    for (u32 k = work.k.begin; k < work.k.begin + work.k.size; k += kDepth, ring.advance()) {
      ring.acquire();
      carry_excerpt<C, Excerpt::kOfA>(tables.a, work, k, ring.excerpts());
      carry_excerpt<C, Excerpt::kOfB>(tables.b[0], work, k, ring.excerpts());
      carry_excerpt<C, Excerpt::kOfB + 1>(tables.b[1], work, k, ring.excerpts());
      carry_excerpt<C, Excerpt::kOfPacked>(tables.packed[0], work, k, ring.excerpts());
      carry_excerpt<C, Excerpt::kOfPacked + 1>(tables.packed[1], work, k, ring.excerpts());
      ring.full().arrive_after_copies();
    }
  }
  commit_copies();
  wait_for_copies<0>();
}

/// A consumer's view of what the porter brought, for one block of its sums.
template <Config C>
class Excerpts {
 public:
  /// The warp's strip is at `row` of the tile, along the instruction's rows.
  Excerpts(const Ring<C>& ring, u32 half, u32 row)
      : start_(ring.excerpts()), half_(half), row_(row + lane_index() / 4) {}

  /// For the first or second of the lane's two rows.
  [[nodiscard]] float left_scale(u32 span, u32 second) const {
    return read<float, C.swap ? Excerpt::kOfB : Excerpt::kOfA>(span, row_, 8 * second);
  }
  /// From a column that all lanes share, and so many further on.
  template <class T = float>
  [[nodiscard]] T right_scale(u32 span, u32 column, u32 further = 0) const {
    return read<T, C.swap ? Excerpt::kOfA : Excerpt::kOfB>(span, further, column);
  }
  [[nodiscard]] float zero_point(u32 span, u32 second) const {
    return read<float, Excerpt::kOfPacked>(span, row_, 8 * second);
  }
  /// As a sparse wgmma takes them: a lane has one quarter of a stage's, for both of its rows.
  [[nodiscard]] u32 places() const {
    const u32 quarter = lane_index() % 4 * sizeof(u16);
    return read<u16, Excerpt::kOfPacked>(0, row_, 0, quarter) |
           u32{read<u16, Excerpt::kOfPacked>(0, row_, 8, quarter)} << 16;
  }

 private:
  /// The two parts of the line must lie in one entry, unless entries are of single lines.
  template <class T, u32 Number>
  [[nodiscard]] T read(u32 span, u32 own_line, u32 common_line, u32 byte = 0) const {
    constexpr Excerpt kFirst = C.excerpt(Number);
    constexpr Excerpt kSecond = C.excerpt(kFirst.of_b ? Number + 1 : Number);
    const u32 entry = common_line / kFirst.lines_per_entry;
    return Shared{start_ + own_line / kFirst.lines_per_entry * kFirst.entry_bytes + byte,
                  half_ == 0 ? kFirst.at(span, entry) : kSecond.at(span, entry)}
        .template as<T>();
  }

  u32 start_;
  u32 half_;
  u32 row_;
};

}  // namespace heddle::kernel::hopper
