#pragma once

// Reductions take two steps, each in a fixed order. The epilogue reduces each granule of D by
// itself, into a matrix of partial results, and fold.cuh then reduces that.

#include "kernels/common/epilogue.cuh"

namespace heddle::kernel {

/// The bits of an index below `count` that move it to another row.
template <class RowOf>
constexpr u32 row_bits(u32 count, RowOf row_of) {
  u32 bits = 0;
  for (u32 bit = 1; bit < count; bit *= 2) bits |= row_of(bit) != 0 ? bit : 0;
  return bits;
}

/// The value of the lane whose index differs in the bits of `mask`.
template <class Value>
Value exchange_value(Value value, u32 mask) {
  auto words = bit_cast<Pack<u32, sizeof(Value) / 4>>(value);
#pragma unroll
  for (u32& word : words.values) word = exchange(word, mask);
  return bit_cast<Value>(words);
}

/// Joins a granule's rows, its columns or both. All of a warp's lanes must call this.
template <class Way, bool JoinsRows, bool JoinsColumns, class Fragment, class Value, u32 Count>
void reduce(Value (&values)[Count], const Tensor& partials, const Fragment& fragment, u32 first) {
  constexpr u32 kDown = (Fragment::kSwap ? JoinsColumns : JoinsRows) ? ~0U : 0;
  constexpr u32 kAcross = (Fragment::kSwap ? JoinsRows : JoinsColumns) ? ~0U : 0;
  constexpr u32 kValueRows = row_bits(Count, [](u32 i) { return Fragment::row_of(0, i); });
  constexpr u32 kLaneRows =
      row_bits(kWarpLanes, [](u32 lane) { return Fragment::row_of(lane, 0); });
  // Indices that differ only in these bits are joined, into the one that has none of them.
  constexpr u32 kValueBits = (kValueRows & kDown) | (~kValueRows & kAcross);
  constexpr u32 kLaneBits = (kLaneRows & kDown) | (~kLaneRows & kAcross);
  constexpr u32 kRows = JoinsRows ? Fragment::kGranule.rows : 1;
  constexpr u32 kColumns = JoinsColumns ? Fragment::kGranule.columns : 1;

#pragma unroll
  for (u32 i = 0; i < Count; ++i) {
    const Value term = fragment.position(first + i).valid ? Way::term(values[i]) : 0;
    values[i & ~kValueBits] =
        (i & kValueBits) == 0 ? term : Way::join(values[i & ~kValueBits], term);
  }
#pragma unroll
  for (u32 i = 0; i < Count; ++i) {
    if ((i & kValueBits) != 0) continue;
#pragma unroll
    for (u32 bit = 1; bit < kWarpLanes; bit *= 2) {
      if ((bit & kLaneBits) != 0) values[i] = Way::join(values[i], exchange_value(values[i], bit));
    }
    const Position at = fragment.position(first + i);
    Value* to = partials.at<Value>(at.batch, static_cast<u32>(at.row) / kRows,
                                   static_cast<u32>(at.column) / kColumns);
    if (at.valid && (lane_index() & kLaneBits) == 0) *to = values[i];
  }
}

}  // namespace heddle::kernel
