#pragma once

// Reduces each row of a matrix: of an epilogue's partial results, or of A or B.

#include "kernels/common/epilogue.cuh"

namespace heddle::kernel {

/// One thread's share of a row: every so many columns, of each matrix in a group.
template <class Source, class Way, class Value>
Value fold_slice(const FoldArguments& arguments, u32 group, u32 row, u32 slice) {
  Value result = 0;
  for (u32 member = 0; member < arguments.members; ++member) {
#pragma unroll 8
    for (i64 column = slice; column < arguments.columns; column += arguments.slices) {
      const Source term = *arguments.from.at<Source>(group + member, row, column);
      result = Way::join(result, static_cast<Value>(widen(term)));
    }
  }
  return result;
}

template <class Source, class Target, class Way, class Value>
void fold(const FoldArguments& arguments) {
  const u32 slices = arguments.slices;
  const u32 abreast = kFoldThreads / slices;
  // Neighbouring threads read neighbours in memory.
  const bool along = arguments.from.column_stride == 1;
  const u32 slice = along ? thread_index() % slices : thread_index() / abreast;
  const u32 place = along ? thread_index() / slices : thread_index() % abreast;
  Value* const shares = &Shared{0, 0}.as<Value>() + place;

  const u32 bands = ceil_div(arguments.rows, abreast);
  for (u64 task = block_index(); task < u64{bands} * arguments.groups; task += block_count()) {
    const auto group = static_cast<u32>(task / bands);
    const u32 row = static_cast<u32>(task % bands) * abreast + place;
    const bool inside = row < arguments.rows;
    shares[slice * abreast] =
        inside ? fold_slice<Source, Way, Value>(arguments, group, row, slice) : 0;
    sync_block();
    if (slice == 0) {
      Pack<Value, 1> result{shares[0]};
      for (u32 i = 1; i < slices; ++i)
        result.values[0] = Way::join(result.values[0], shares[i * abreast]);
      store<Target>(narrow<Target>(result), arguments.to, {group, row, 0, inside});
    }
    sync_block();
  }
}

}  // namespace heddle::kernel
