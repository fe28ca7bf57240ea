#pragma once

// Copies an operand that TMA cannot address, or wgmma cannot take, into one that they can.

#include "kernels/abi/repack.hpp"
#include "kernels/arch/arch.cuh"
#include "kernels/common/scheduler.cuh"

namespace heddle::kernel {

/// A thread gathers 16 bytes at a time. Neighbouring threads take `Rows` rows, and then go on along
/// them: where the source's columns are contiguous, a warp can so read and write whole sectors.
template <class Element, u32 Rows>
void repack(const RepackArguments& arguments) {
  constexpr TileShape kTile = repack_tile(sizeof(Element));
  constexpr u32 kElements = 16 / sizeof(Element);
  constexpr u32 kAcross = kTile.n / kElements;
  constexpr u32 kDown = kRepackThreads / kAcross;
  using Vector = Pack<Element, kElements>;
  const u32 row = thread_index() / Rows / kAcross * Rows + thread_index() % Rows;
  const u32 column = thread_index() / Rows % kAcross * kElements;

  wait_for_previous_kernel();
  let_next_kernel_start();
  for (Scheduler tiles{arguments.schedule, kTile, block_index(), block_count()}; !tiles.done();
       tiles.next()) {
    const auto [batch, rows, columns, k] = tiles.work();
    Vector vectors[kTile.m / kDown]{};
#pragma unroll
    for (u32 i = 0; i < kTile.m; i += kDown) {
      const Element* from =
          arguments.from.at<Element>(batch, rows.begin + row + i, columns.begin + column);
#pragma unroll
      for (u32 j = 0; j < kElements; ++j) {
        if (row + i < rows.size && column + j < columns.size)
          vectors[i / kDown].values[j] = from[j * arguments.from.column_stride];
      }
    }
#pragma unroll
    for (u32 i = 0; i < kTile.m; i += kDown) {
      Element* to = arguments.to.at<Element>(batch, rows.begin + row + i, columns.begin + column);
      if (row + i < rows.size && column < columns.size)
        *reinterpret_cast<Vector*>(to) = vectors[i / kDown];
    }
  }
}

}  // namespace heddle::kernel
