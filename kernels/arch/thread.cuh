#pragma once

// Where a thread is, and how it meets other threads and kernels. NVIDIA, from sm_90.

#include "kernels/abi/base.hpp"

namespace heddle::kernel {

using namespace abi;

#define HEDDLE_SPECIAL_REGISTER(function, name)   \
  inline u32 function() {                         \
    u32 value;                                    \
    asm("mov.u32 %0, %%" name ";" : "=r"(value)); \
    return value;                                 \
  }
HEDDLE_SPECIAL_REGISTER(thread_index, "tid.x")
HEDDLE_SPECIAL_REGISTER(block_index, "ctaid.x")
HEDDLE_SPECIAL_REGISTER(block_count, "nctaid.x")
#undef HEDDLE_SPECIAL_REGISTER

inline u32 lane_index() { return thread_index() % 32; }

/// Passed through a shuffle, so that the compiler keeps what follows from it in uniform registers.
inline u32 warp_index() {
  u32 index;
  asm volatile("shfl.sync.idx.b32 %0, %1, 0, 31, 0xffffffff;"
               : "=r"(index)
               : "r"(thread_index() / 32));
  return index;
}

/// True in one lane of a converged warp, and always the same one.
inline bool elect_one() {
  u32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

inline void sync_warp() { asm volatile("bar.warp.sync 0xffffffff;" ::: "memory"); }
inline void sync_block() { asm volatile("bar.sync 0;" ::: "memory"); }

/// Orders no memory access by itself.
inline void arrive_at_cluster() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
inline void wait_for_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

/// A dependent launch starts early: every access to global memory must follow this.
inline void wait_for_previous_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
inline void let_next_kernel_start() { asm volatile("griddepcontrol.launch_dependents;"); }

template <u32 Count>
void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <u32 Count>
void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

}  // namespace heddle::kernel
