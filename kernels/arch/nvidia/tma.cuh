#pragma once

// Hopper's tensor copy engine.

#include "kernels/abi/hopper.hpp"
#include "kernels/arch/nvidia/barrier.cuh"

namespace heddle::kernel {

using abi::hopper::Eviction;
using abi::hopper::TensorMap;

/// Where a box starts: the element in its line, the line, and the matrix.
struct BoxOrigin {
  u32 element;
  u32 line;
  u32 batch;
};

inline void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/// Elements outside the tensor arrive as zeros, and count towards the barrier's bytes.
inline void load_box(u32 to, const TensorMap& map, BoxOrigin at, Barrier landed) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
      "l"(&map), "r"(at.element), "r"(at.line), "r"(at.batch), "r"(landed.address)
      : "memory");
}

/// As load_box, to the same address and barrier in every block whose bit is set in `ranks`.
inline void multicast_box(u32 to, const TensorMap& map, BoxOrigin at, Barrier landed, u16 ranks) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::"
      "cluster"
      " [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
      "l"(&map), "r"(at.element), "r"(at.line), "r"(at.batch), "r"(landed.address), "h"(ranks)
      : "memory");
}

/// Clips to the tensor, but along a line only to the next multiple of 16 bytes.
inline void store_box(const TensorMap& map, BoxOrigin at, u32 from, Eviction eviction) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group.L2::cache_hint"
      " [%0, {%1, %2, %3}], [%4], %5;" ::"l"(&map),
      "r"(at.element), "r"(at.line), "r"(at.batch), "r"(from), "l"(static_cast<u64>(eviction))
      : "memory");
}

inline void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

/// Waits until at most `Pending` of this thread's commits still read shared memory.
template <u32 Pending>
void wait_for_store_reads() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

/// Waits until all of this thread's commits have been written.
inline void wait_for_stores() { asm volatile("cp.async.bulk.wait_group %0;" ::"n"(0) : "memory"); }

}  // namespace heddle::kernel
