#pragma once

// Reduces each row of a matrix: of an epilogue's partial results, or of A or B. A block takes some
// rows abreast, and cuts each into slices that have every so many columns. A thread takes `Run`
// neighbours in memory, which are slices of one row, or one slice of several rows.
// Beside a GEMM it has only a few SMs, and then its count of instructions sets the pace.

#include "kernels/common/epilogue.cuh"

namespace heddle::kernel {

/// From each matrix in a group.
template <class Source, class Way, class Value, u32 Run, bool Scaled, bool Ranged>
Pack<Value, Run> fold_slices(const FoldArguments& arguments, u32 group, u32 row, u32 slice) {
  using Terms = Pack<Source, Run>;
  constexpr u32 kUnrolled = Scaled ? 1 : 8;  // Scales take the registers.
  const u32 slices = arguments.parts * arguments.slices.value();
  const i64 step = slices * arguments.from.column_stride;
  Pack<Value, Run> results{};
  const auto add = [&](u32 matrix, i64 begin, i64 end) {
    const auto count = static_cast<u32>(ceil_div(end - begin - slice, slices));
    const Source* from = arguments.from.at<Source>(matrix, row, begin + slice);
#pragma unroll kUnrolled
    for (u32 done = 0; done < count; ++done, from += step) {
      const auto terms = bit_cast<Terms>(*reinterpret_cast<const Bits<sizeof(Terms)>*>(from));
#pragma unroll
      for (u32 i = 0; i < Run; ++i) {
        auto term = static_cast<Value>(widen(terms.values[i]));
        if constexpr (Scaled) {  // A run along k lies in one span.
          const u32 line = arguments.from.column_stride == 1 ? row : row + i;
          term *= *arguments.scales.at(matrix, line, slice + done * slices);
        }
        results.values[i] = Way::join(results.values[i], term);
      }
    }
  };
  if constexpr (Ranged) {
    arguments.ranges.for_each(arguments.ends, group, arguments.members, add);
  } else {
    for (u32 member = 0; member < arguments.members; ++member)
      add(group + member, 0, arguments.columns);
  }
  return results;
}

/// Halves the block's `count` shares until `left` remain.
template <class Way, class Value>
void join_shares(Value* shares, u32 count, u32 left) {
  sync_block();
#pragma unroll 1
  for (u32 half = count / 2; half >= left; half /= 2) {
#pragma unroll 1
    for (u32 i = thread_index(); i < half; i += kFoldThreads)
      shares[i] = Way::join(shares[i], shares[i + half]);
    sync_block();
  }
}

/// Beside the GEMM, a fold runs on the SMs which that leaves idle. The GEMM lets it start only once
/// all earlier work has ended.
inline void begin_fold(const FoldArguments& arguments) {
  if (arguments.lets_next_start) let_next_kernel_start();
  if (arguments.beside_gemm) fence_device();  // That work's stores, before its loads.
}

/// One block outlasts the GEMM, so that later work waits for both.
template <class Source, class Target, class Way, class Value, u32 Run, bool Scaled, bool Ranged>
void fold(const FoldArguments& arguments) {
  begin_fold(arguments);
  const u32 slices = arguments.slices.value();
  const u32 abreast = arguments.abreast.value();
  const bool along = arguments.from.column_stride == 1;
  const u32 first = thread_index() * Run;
  const u32 slice = along ? first & (slices - 1) : arguments.abreast.quotient(first);
  const u32 place = along ? arguments.slices.quotient(first) : first & (abreast - 1);
  const u32 kept = along ? 1 : Run;  // A thread joins its slices of one row by itself.
  Value* const shares = &Shared{0, 0}.as<Value>();  // Slice by slice.

  const u32 bands = arguments.bands;
  const u64 per_group = u64{bands} * arguments.parts;
  for (u64 task = block_index(); task < per_group * arguments.groups; task += block_count()) {
    const auto group = static_cast<u32>(task / per_group);
    const auto part = static_cast<u32>(task % per_group) / bands;
    const u32 top = static_cast<u32>(task % per_group) % bands * abreast;
    if (!arguments.beside_gemm) wait_for_previous_kernel();
    Pack<Value, Run> own{};
    if (top + place < arguments.rows)
      own = fold_slices<Source, Way, Value, Run, Scaled, Ranged>(arguments, group, top + place,
                                                                 part * slices + slice);
    if (along) {
#pragma unroll
      for (u32 i = 1; i < Run; ++i) own.values[0] = Way::join(own.values[0], own.values[i]);
      shares[slice / Run * abreast + place] = own.values[0];
    } else {
      *reinterpret_cast<Pack<Value, Run>*>(shares + first) = own;
    }
    join_shares<Way>(shares, kFoldThreads * kept, abreast);
#pragma unroll 1
    for (u32 i = thread_index(); i < abreast; i += kFoldThreads) {
      store<Target>(narrow<Target>(Pack<Value, 1>{shares[i]}), arguments.to,
                    {group, top + i, part, top + i < arguments.rows});
    }
    sync_block();
  }
  if (block_index() + 1 == block_count()) wait_for_previous_kernel();
}

}  // namespace heddle::kernel
