#pragma once

// What sm_90 adds for threads: election, clusters, and trading registers.

#include "kernels/arch/nvidia/thread.cuh"

namespace heddle::kernel {

/// True in one lane of a converged warp, and always the same one.
inline bool elect_one() {
  u32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

/// The other lanes wait. If they went on, they could overwrite the warp's uniform registers while
/// that lane's instructions still read them: ptxas 13.0 does not prevent it.
void in_one_lane(auto work) {
  if (elect_one()) work();
  sync_warp();
}

/// The word itself, for a lane that works alone. The assembler cannot see through this, and so
/// keeps the result in a register, where it would otherwise work it out in each turn of a loop.
inline u32 kept(u32 word) {
  asm volatile("{ .reg .b32 lane; activemask.b32 lane; redux.sync.or.b32 %0, %0, lane; }"
               : "+r"(word));
  return word;
}

inline u32 rank_in_cluster() {
  u32 rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

/// An address in this block's shared memory, as the same one in the cluster's block `rank`.
inline u32 in_block(u32 rank, u32 address) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

/// Orders no memory access by itself.
inline void arrive_at_cluster() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
inline void wait_for_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

template <u32 Count>
void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <u32 Count>
void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

inline void prefetch_line(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

inline void store_shared(Shared to, u32 word) {
  asm volatile("st.shared.b32 [%0], %1;" ::"r"(shared_address(to)), "r"(word) : "memory");
}

inline void store_shared(Shared to, u32 first, u32 second) {
  asm volatile("st.shared.v2.b32 [%0], {%1, %2};" ::"r"(shared_address(to)), "r"(first), "r"(second)
               : "memory");
}

}  // namespace heddle::kernel
