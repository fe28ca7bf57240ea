#pragma once

// Reductions take two steps, each in a fixed order. The epilogue reduces each granule of D by
// itself, into a matrix of partial results, and fold.cuh then reduces that.

#include "kernels/common/epilogue.cuh"

namespace heddle::kernel {

/// The value of the lane whose index differs in the bits of `mask`.
template <class Value>
Value exchange_value(Value value, u32 mask) {
  auto words = bit_cast<Pack<u32, sizeof(Value) / 4>>(value);
#pragma unroll
  for (u32& word : words.values) word = exchange(word, mask);
  return bit_cast<Value>(words);
}

/// Which of a warp's results a lane holds.
struct Share {
  u32 left;            // The bits of the indices that it still has,
  u32 own = 0;         // and those that it has taken for the rest.
  bool spare = false;  // Whether another lane has the same results.
};

/// Joins the lanes that differ in `LaneBits`, at the indices that have only `index_bits`. While two
/// lanes have several results in common, each goes on with half of them.
template <class Way, u32 LaneBits, class Value, u32 Count>
Share join_lanes(Pack<Value, Count>& run, u32 index_bits) {
  Share share{index_bits};
#pragma unroll
  for (u32 bit = 1; bit < kWarpLanes; bit *= 2) {
    if ((bit & LaneBits) == 0) continue;
    const bool upper = (lane_index() & bit) != 0;
    const u32 half = share.left & (0 - share.left);
    share.left -= half;
    share.own += upper ? half : 0;
    share.spare |= upper && half == 0;
#pragma unroll
    for (u32 i = 0; i < Count; ++i) {
      if ((i & ~share.left) != 0) continue;
      const Value low = run.values[i];
      const Value high = run.values[i + half];
      run.values[i] = Way::join(upper ? high : low, exchange_value(upper ? low : high, bit));
    }
  }
  return share;
}

/// Joins a granule's rows, its columns or both. All of a warp's lanes must call this.
template <class Way, bool JoinsRows, bool JoinsColumns, class Fragment, class Value, u32 Count>
void reduce(Pack<Value, Count> run, const Tensor& partials, const Fragment& fragment, u32 first) {
  // Indices that differ only in these bits are joined.
  constexpr u32 kValueBits =
      bits_across<Fragment, JoinsRows, JoinsColumns>(kValueRowBits<Fragment, Count>);
  constexpr u32 kLaneBits = bits_across<Fragment, JoinsRows, JoinsColumns>(
      row_bits(kWarpLanes, [](u32 lane) { return Fragment::row_of(lane, 0); }));
  constexpr u32 kRows = JoinsRows ? Fragment::kGranule.rows : 1;
  constexpr u32 kColumns = JoinsColumns ? Fragment::kGranule.columns : 1;
  const auto inside = [](const Position& at, bool rows, bool columns) {
    return (!rows || at.row_inside) && (!columns || at.column_inside);
  };

  Value* const values = run.values;
  // A condition on each addition would leave the assembler no room to overlap the expression's.
  if (!inside(fragment.position(first + Count - 1), JoinsRows, JoinsColumns)) [[unlikely]] {
#pragma unroll
    for (u32 i = 0; i < Count; ++i) {
      if (!inside(fragment.position(first + i), JoinsRows, JoinsColumns)) values[i] = 0;
    }
  }
#pragma unroll
  for (u32 i = 0; i < Count; ++i) {
    Value& result = values[i & ~kValueBits];
    result = (i & kValueBits) == 0 ? Way::term(result) : Way::join(result, Way::term(values[i]));
  }

  const Share share = join_lanes<Way, kLaneBits>(run, (Count - 1) & ~kValueBits);

  // A lane may lie past the edge of D, in a granule that starts inside it.
  const bool starts_inside =
      exchange(inside(fragment.position(first), JoinsRows, JoinsColumns) ? 1 : 0,
               lane_index() & kLaneBits) != 0;
#pragma unroll
  for (u32 i = 0; i < Count; ++i) {
    if ((i & ~share.left) != 0) continue;
    const Position at = fragment.position(first + share.own + i);
    Value* to = partials.at<Value>(at.batch, static_cast<u32>(at.row) / kRows,
                                   static_cast<u32>(at.column) / kColumns);
    if (!share.spare && !at.blank && starts_inside && inside(at, !JoinsRows, !JoinsColumns))
      *to = values[i];
  }
}

}  // namespace heddle::kernel
