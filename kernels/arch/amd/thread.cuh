#pragma once

// Where a thread is, and how it meets other threads. A warp is a wave, and a block a workgroup.

#include "kernels/arch/types.cuh"

namespace heddle::kernel {

inline constexpr u32 kWarpLanes = 64;
inline constexpr u32 kCacheLineBytes = 128;

inline u32 thread_index() { return __builtin_amdgcn_workitem_id_x(); }
inline u32 block_index() { return __builtin_amdgcn_workgroup_id_x(); }
inline u32 block_count() {
  return __builtin_amdgcn_grid_size_x() / __builtin_amdgcn_workgroup_size_x();
}
inline u32 lane_index() { return thread_index() % kWarpLanes; }

/// Read from one lane, so that the compiler keeps what follows from it in scalar registers.
inline u32 warp_index() {
  return __builtin_amdgcn_readfirstlane(static_cast<int>(thread_index() / kWarpLanes));
}

/// The word of the lane whose index differs in the bits of `mask`.
inline u32 exchange(u32 word, u32 mask) {
  return __builtin_amdgcn_ds_bpermute(static_cast<int>(4 * (lane_index() ^ mask)),
                                      static_cast<int>(word));
}

inline void sync_warp() { __builtin_amdgcn_wave_barrier(); }

inline void sync_block() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

/// As sync_block, for waves that meet from different places in the code. The compiler moves no
/// instruction into another phase.
inline void sync_phase() {
  __builtin_amdgcn_sched_barrier(0);
  sync_block();
  __builtin_amdgcn_sched_barrier(0);
}

/// Counts a wave in. The last of `arrivals` sees what the others wrote, and zeroes the counter.
inline bool arrives_last(u32* counter, u32 arrivals) {
  u32 ticket = 0;
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
  __builtin_amdgcn_wave_barrier();
  if (lane_index() == 0) {
    ticket = __builtin_amdgcn_atomic_inc32(counter, arrivals - 1, __ATOMIC_RELAXED, "agent");
  }
  ticket = __builtin_amdgcn_readlane(static_cast<int>(ticket), 0);
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
  return ticket == arrivals - 1;
}

/// AMD's caches cannot drop what was written.
inline void discard_line(void* /*line*/) {}

/// Orders this thread's earlier accesses before its later ones, for the whole GPU.
inline void fence_device() { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "agent"); }

template <u32 Level>
void set_priority() {
  __builtin_amdgcn_s_setprio(Level);
}

/// Launches on one stream never overlap.
inline void wait_for_previous_kernel() {}
inline void let_next_kernel_start() {}

/// Every copy passes through registers, and the compiler waits for those.
inline constexpr bool kCopiesAsynchronously = false;
template <u32 Bytes>
void start_copy(Shared to, const void* from, bool reads) = delete;
inline void commit_copies() {}
template <u32 Pending>
void wait_for_copies() {}

}  // namespace heddle::kernel
