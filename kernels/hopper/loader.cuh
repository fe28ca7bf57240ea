#pragma once

// The main loop's first seam: how one stage of an operand gets into shared memory.

#include "kernels/abi/hopper.hpp"
#include "kernels/arch/nvidia/tma.cuh"
#include "kernels/common/scheduler.cuh"

namespace heddle::kernel::hopper {

using namespace abi::hopper;

/// The rows of A, or columns of B, that one tile needs.
struct Panel {
  const TensorMap& map;
  Eviction eviction;
  u32 batch;
  u32 first;
};

/// One thread issues this block's share of the boxes of the stage that starts at `k`.
template <Operand O>
void load(const Panel& panel, u32 k, u32 stage, Barrier full, u32 first_sharer) {
  constexpr Box kBox = O.box();
  constexpr u32 kLineBytes = O.line_bytes();
  constexpr u32 kSlabBytes = O.slab_bytes();
  constexpr u32 kSlabs = O.bytes() / kSlabBytes;
  constexpr u32 kUnrolled = kSlabs <= 4 ? kSlabs : 1;  // The producer has few registers.
  constexpr u16 kEverySharer = (1U << O.sharers) - 1;

  const u32 first_line = block_index() % O.sharers * kBox.lines;
  const u32 element = O.k_major ? k : panel.first;
  const u32 line = O.k_major ? panel.first : k;
#pragma unroll kUnrolled
  for (u32 slab = 0; slab < kSlabs; ++slab) {
    const u32 to = stage + slab * kSlabBytes + first_line * kLineBytes;
    const BoxOrigin from{element + slab * kBox.length, line + first_line, panel.batch};
    if constexpr (O.sharers > 1) {
      multicast_box(to, panel.map, from, full, panel.eviction, kEverySharer << first_sharer);
    } else {
      load_box(to, panel.map, from, full, panel.eviction);
    }
  }
}

}  // namespace heddle::kernel::hopper
