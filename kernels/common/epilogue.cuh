#pragma once

// The epilogue, for any main loop. It sees the sums through a fragment, which has
//
//   Sum sum(u32 i);              this thread's i-th sum
//   Position position(u32 i);    where that belongs in D
//
// and applies a generated functor, which has
//
//   using Value;                 what it computes in: f32, f64, or u32 for integers, which wrap
//   using Output;                D's type
//   static Value apply(const EpilogueArguments&, Value sum, const Position&);

#include "kernels/abi/epilogue.hpp"
#include "kernels/arch/arch.cuh"
#include "kernels/common/scheduler.cuh"

namespace heddle::kernel {

/// An element of D, in the user's coordinates.
struct Position {
  u32 batch;
  i64 row;
  i64 column;
  bool valid;
};

/// From a row and a column of the tile.
inline Position locate(const Work& work, u32 row, u32 column) {
  return {work.batch, i64{work.rows.begin} + row, i64{work.columns.begin} + column,
          row < work.rows.size && column < work.columns.size};
}

inline float widen(bf16 value) { return bit_cast<float>(u32{value.bits} << 16); }

template <class T>
T widen(T value) {
  return value;
}

/// The bits of some values as D stores them.
template <class Output, class Value, u32 Count>
auto narrow(const Pack<Value, Count>& wide) {
  if constexpr (sizeof(Output) == sizeof(Value)) {
    return bit_cast<Bits<Count * sizeof(Output)>>(wide);
  } else if constexpr (Count == 1) {
    return static_cast<u16>(narrow_pair<Output>(wide.values[0], 0));
  } else {
    Pack<u32, Count / 2> pairs;
#pragma unroll
    for (u32 i = 0; i < Count; i += 2) {
      pairs.values[i / 2] = narrow_pair<Output>(wide.values[i], wide.values[i + 1]);
    }
    return bit_cast<Bits<2 * Count>>(pairs);
  }
}

/// Reads nothing, and gives 0, outside D or where the guard is 0.
template <class T, class Value>
Value guarded_load(const Tensor& tensor, const Position& at, Value guard) {
  const T* element = tensor.at<T>(at.batch, at.row, at.column);
  return widen(at.valid && guard != 0 ? *element : T{});
}

/// Finishes a run of sums. Taking many at once, before any store, lets their loads overlap.
template <class Epilogue, class Fragment, class Value, u32 Count>
void evaluate(Value (&values)[Count], const EpilogueArguments& arguments, const Fragment& fragment,
              u32 first) {
#pragma unroll
  for (u32 i = 0; i < Count; ++i) {
    values[i] = Epilogue::apply(arguments, static_cast<Value>(fragment.sum(first + i)),
                                fragment.position(first + i));
  }
}

template <class Output, class Stored>
void store(const Stored& bits, const Tensor& d, const Position& at) {
  auto* to = reinterpret_cast<Stored*>(d.at<Output>(at.batch, at.row, at.column));
  if (at.valid) *to = bits;
}

/// Writes finished values straight from registers. Each `Run` of them must be neighbours in memory,
/// aligned, and inside or outside D together, so runs of 1 suit any strides.
template <class Output, u32 Run, class Fragment, class Value, u32 Count>
void store_runs(const Value (&values)[Count], const Tensor& d, const Fragment& fragment,
                u32 first) {
#pragma unroll
  for (u32 i = 0; i < Count; i += Run) {
    Pack<Value, Run> run;
#pragma unroll
    for (u32 j = 0; j < Run; ++j) run.values[j] = values[i + j];
    store<Output>(narrow<Output>(run), d, fragment.position(first + i));
  }
}

}  // namespace heddle::kernel
