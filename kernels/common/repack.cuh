#pragma once

// Copies an operand that TMA cannot address, or wgmma cannot take, into one that they can.

#include "kernels/abi/repack.hpp"
#include "kernels/arch/arch.cuh"

namespace heddle::kernel {

/// Neighbouring threads take `Rows` rows, and then go on along them. For a source whose columns are
/// contiguous, enough rows let a warp both read and write whole sectors.
template <class Element, u32 Rows>
void repack(const RepackArguments& arguments) {
  constexpr u32 kElements = kRepackVectorBytes / sizeof(Element);
  using Vector = Pack<Element, kElements>;
  wait_for_previous_kernel();
  let_next_kernel_start();

  const u32 per_row = ceil_div(arguments.columns, kElements);
  const u32 bands = ceil_div(arguments.rows, Rows);
  const u64 count = u64{per_row} * Rows * bands * arguments.batch;
  const u64 threads = u64{block_count()} * kRepackThreads;
  for (u64 i = u64{block_index()} * kRepackThreads + thread_index(); i < count; i += threads) {
    const u64 band = i / Rows / per_row;
    const u32 batch = band / bands;
    const u32 row = band % bands * Rows + i % Rows;
    const u32 column = i / Rows % per_row * kElements;
    if (row >= arguments.rows) continue;

    Vector vector{};
#pragma unroll
    for (u32 j = 0; j < kElements; ++j) {
      if (column + j >= arguments.columns) break;
      vector.values[j] = *arguments.from.at<Element>(batch, row, column + j);
    }
    *reinterpret_cast<Vector*>(arguments.to.at<Element>(batch, row, column)) = vector;
  }
}

}  // namespace heddle::kernel
