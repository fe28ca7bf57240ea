#pragma once

// The epilogue, for any main loop. It sees the sums through a fragment, which has
//
//   float sum(u32 i);            this thread's i-th sum
//   Position position(u32 i);    where that belongs in D
//
// and applies a generated functor, which has
//
//   using Output;                D's type
//   static float apply(const EpilogueArguments&, float sum, const Position&);

#include "kernels/abi/epilogue.hpp"
#include "kernels/arch/numeric.cuh"

namespace heddle::kernel {

/// An element of D, in the user's coordinates.
struct Position {
  u32 batch;
  i64 row;
  i64 column;
  bool valid;
};

/// Reads nothing, and gives 0, outside D or where the guard is 0.
template <class T>
float guarded_load(const Tensor& tensor, const Position& at, float guard) {
  const T* element = tensor.at<T>(at.batch, at.row, at.column);
  return widen(at.valid && guard != 0 ? *element : T{});
}

/// Finishes a run of sums. Taking many at once, before any store, lets their loads overlap.
template <class Epilogue, class Fragment, u32 Count>
void evaluate(float (&values)[Count], const EpilogueArguments& arguments, const Fragment& fragment,
              u32 first) {
#pragma unroll
  for (u32 i = 0; i < Count; ++i) {
    values[i] = Epilogue::apply(arguments, fragment.sum(first + i), fragment.position(first + i));
  }
}

/// Writes finished values straight from registers, for any strides and alignment.
template <class Output, class Fragment, u32 Count>
void store_elements(const float (&values)[Count], const Tensor& d, const Fragment& fragment,
                    u32 first) {
#pragma unroll
  for (u32 i = 0; i < Count; ++i) {
    const Position at = fragment.position(first + i);
    Output* element = d.at<Output>(at.batch, at.row, at.column);
    if (at.valid) *element = narrow<Output>(values[i]);
  }
}

}  // namespace heddle::kernel
