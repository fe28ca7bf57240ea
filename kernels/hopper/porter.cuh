#pragma once

// A consumer cannot wait for global memory at every step, and TMA cannot take a table of any
// strides. So a spare warp, the porter, copies each stage's scales, zero points and places of
// sparse values beside it.

#include "kernels/common/signals.cuh"
#include "kernels/hopper/pipeline.cuh"

namespace heddle::kernel::hopper {

/// Copies a tile's part of one table, a stage after another. It reads nothing outside the work,
/// whose rows may not have arrived. One warp takes 130 cycles for each copy whose address it must
/// work out, so it takes 16 bytes at a time where it can.
template <Config C, u32 Number>
class Carrier {
 public:
  Carrier(const Table& table, const Work& work)
      : table_(table), work_(work), lines_(kIt.of_b ? work.columns : work.rows) {
    if constexpr (kIt.entry_bytes > 0) {
      const auto start = bit_cast<u64>(table.at<Entry>(work.batch, lines_.begin, 0));
      const u64 ends = (table.values.column_stride | lines_.size) * sizeof(Entry);
      in_runs_ = kMany && table.values.row_stride == 1 && table.line_shift == 0 &&
                 (start | ends) % kRunBytes == 0;
      line_ = lane_index() * (in_runs_ ? kRun : kIt.lines_per_entry);
      from_ = table.at<Entry>(work.batch, lines_.begin + line_, 0);
    }
  }

  void carry(u32 k, u32 excerpts) const {
#pragma unroll
    for (u32 span = 0; kIt.entry_bytes > 0 && span < kIt.spans; ++span) {
      const u32 at = k + span * C.scaling.span;
      const u32 lines = span == 0 || at < work_.k.begin + work_.k.size ? lines_.size : 0;
      const Entry* from = from_ + (at >> table_.k_shift) * table_.values.column_stride;
      if (in_runs_) {
        copy<kRun>(excerpts, span, lines, [&](u32 further) { return from + further; });
      } else {
        copy<1>(excerpts, span, lines, [&](u32 further) -> const Entry* {
          if (further == 0 || Number >= Excerpt::kOfPacked) return from + further;  // No gaps.
          return table_.at<Entry>(work_.batch, lines_.begin + line_ + further, at);
        });
      }
    }
  }

 private:
  static constexpr Excerpt kIt = C.excerpt(Number);
  using Entry = Bits<max(kIt.entry_bytes, 4U)>;
  static constexpr u32 kRunBytes = 16;
  static constexpr u32 kRun = kRunBytes / sizeof(Entry);
  static constexpr bool kMany = kIt.entries > kWarpLanes;  // Each is then of one line.

  /// A lane takes `Count` entries at a time.
  template <u32 Count>
  void copy(u32 excerpts, u32 span, u32 lines, auto source) const {
    constexpr Excerpt kOwn = kIt;
    constexpr u32 kBytes = Count * sizeof(Entry);
#pragma unroll
    for (u32 first = 0; first < kOwn.entries; first += Count * kWarpLanes) {
      if (first + Count * kWarpLanes <= kOwn.entries || first + Count * lane_index() < kOwn.entries)
        start_copy<kBytes>({excerpts + lane_index() * kBytes, kOwn.at(span, first)}, source(first),
                           line_ + first < lines);
    }
  }

  const Table& table_;
  const Work& work_;
  Range lines_;
  bool in_runs_ = false;
  u32 line_ = 0;                 // The lane's first,
  const Entry* from_ = nullptr;  // and its entry for a k of 0.
};

template <Config C>
void carry_tables(Scheduler tiles, const Tables& tables, const Signals* signals) {
  constexpr u32 kDepth = C.a.depth();
  Ring<C> ring;
  wait_for_previous_kernel();
  for (; !tiles.done(); tiles.next()) {
    const Work work = tiles.work();
    if constexpr (C.signalling.waits) await_chunks<C.signalling>(*signals, work);
    const Carrier<C, Excerpt::kOfA> a{tables.a, work};
    const Carrier<C, Excerpt::kOfB> b{tables.b[0], work};
    const Carrier<C, Excerpt::kOfB + 1> up{tables.b[1], work};
    const Carrier<C, Excerpt::kOfPacked> packed{tables.packed[0], work};
    const Carrier<C, Excerpt::kOfPacked + 1> packed_up{tables.packed[1], work};
#pragma unroll 1
    for (u32 k = work.k.begin; k < work.k.begin + work.k.size; k += kDepth, ring.advance()) {
      ring.acquire();
      a.carry(k, ring.excerpts());
      b.carry(k, ring.excerpts());
      up.carry(k, ring.excerpts());
      packed.carry(k, ring.excerpts());
      packed_up.carry(k, ring.excerpts());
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
