#pragma once

// The main loop's first seam: how one stage of an operand gets into shared memory.

#include "kernels/abi/hopper.hpp"
#include "kernels/arch/thread.cuh"
#include "kernels/arch/tma.cuh"
#include "kernels/common/scheduler.cuh"

namespace heddle::kernel::hopper {

using namespace abi::hopper;

/// The rows of A, or columns of B, that one tile needs.
struct Panel {
  const TensorMap& map;
  const Tensor& tensor;
  u32 batch;
  Range extent;
};

/// One thread issues this block's share of the stage's boxes.
template <Operand O>
void load_by_tma(const Panel& panel, Range k, u32 stage, Barrier full) {
  constexpr Box kBox = O.box();
  constexpr u32 kLineBytes = O.line_bytes();
  constexpr u32 kSlabBytes = O.slab_bytes();
  constexpr u32 kSlabs = O.bytes() / kSlabBytes;
  constexpr u32 kUnrolled = kSlabs <= 4 ? kSlabs : 1;  // The producer has few registers.
  constexpr u16 kEveryBlock = (1U << O.sharers) - 1;

  const u32 first_line = block_index() % O.sharers * kBox.lines;
  const u32 batch = panel.tensor.batch_stride == 0 ? 0 : panel.batch;
  const u32 element = O.k_major ? k.begin : panel.extent.begin;
  const u32 line = O.k_major ? panel.extent.begin : k.begin;
#pragma unroll kUnrolled
  for (u32 slab = 0; slab < kSlabs; ++slab) {
    const u32 to = stage + slab * kSlabBytes + first_line * kLineBytes;
    const BoxOrigin from{element + slab * kBox.length, line + first_line, batch};
    if constexpr (O.sharers > 1) {
      multicast_box(to, panel.map, from, full, kEveryBlock);
    } else {
      load_box(to, panel.map, from, full);
    }
  }
}

/// The whole producer warp group copies the stage, and fills what lies outside with zeros.
template <Operand O>
void load_by_element(const Panel& panel, Range k, u32 stage) {
  constexpr Operand kOperand = O;
  constexpr u32 kInFlight = 8;
  static_assert(O.sharers == 1 && O.extent * kTileK % (kInFlight * kWarpGroupThreads) == 0);

#pragma unroll 1
  for (u32 first = thread_index(); first < O.extent * kTileK;
       first += kInFlight * kWarpGroupThreads) {
    u16 values[kInFlight];
    u32 offsets[kInFlight];
#pragma unroll
    for (u32 j = 0; j < kInFlight; ++j) {
      const u32 index = first + j * kWarpGroupThreads;
      const u32 i = O.k_major ? index / kTileK : index % O.extent;
      const u32 depth = O.k_major ? index % kTileK : index / O.extent;
      const u16* from = panel.tensor.at<u16>(panel.batch, panel.extent.begin + i, k.begin + depth);
      values[j] = i < panel.extent.size && depth < k.size ? *from : 0;
      offsets[j] = swizzled(kOperand.offset(i, depth), kOperand.line_bytes());
    }
#pragma unroll
    for (u32 j = 0; j < kInFlight; ++j) store_shared(stage + offsets[j], values[j]);
  }
}

/// Loads the first kTileK of `k`. `issues_tma` is true in one of the calling threads.
template <Operand O>
void load(const Panel& panel, Range k, u32 stage, Barrier full, bool issues_tma) {
  if constexpr (O.transfer == Transfer::elements) {
    load_by_element<O>(panel, k, stage);
  } else if (issues_tma) {
    load_by_tma<O>(panel, k, stage, full);
  }
}

}  // namespace heddle::kernel::hopper
