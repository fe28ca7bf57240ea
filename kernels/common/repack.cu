// Copies an operand that TMA cannot address into one that it can.

#include "kernels/abi/repack.hpp"
#include "kernels/arch/thread.cuh"

namespace heddle::kernel {

struct alignas(16) RepackVector {
  u16 elements[kRepackVector];
};

extern "C" __global__ void __launch_bounds__(kRepackThreads)
    heddle_repack(const RepackArguments arguments) {
  wait_for_previous_kernel();
  let_next_kernel_start();

  const u32 per_row = ceil_div(arguments.columns, kRepackVector);
  const u64 count = u64{per_row} * arguments.rows * arguments.batch;
  const u64 threads = u64{block_count()} * kRepackThreads;
  for (u64 i = u64{block_index()} * kRepackThreads + thread_index(); i < count; i += threads) {
    const u64 line = i / per_row;
    const u32 batch = line / arguments.rows;
    const u32 row = line % arguments.rows;
    const u32 column = i % per_row * kRepackVector;

    RepackVector vector{};
#pragma unroll
    for (u32 j = 0; j < kRepackVector; ++j) {
      if (column + j >= arguments.columns) break;
      vector.elements[j] = *arguments.from.at<u16>(batch, row, column + j);
    }
    *reinterpret_cast<RepackVector*>(arguments.to.at<u16>(batch, row, column)) = vector;
  }
}

}  // namespace heddle::kernel
