#pragma once

// Where a thread is, how it meets other threads and kernels, and how it copies. From sm_80.

#include "kernels/arch/types.cuh"

namespace heddle::kernel {

inline constexpr u32 kWarpLanes = 32;
inline constexpr u32 kCacheLineBytes = 128;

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

inline u32 lane_index() { return thread_index() % kWarpLanes; }

inline u32 from_lane(u32 word, u32 lane) {
  asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, 0xffffffff;" : "+r"(word) : "r"(lane));
  return word;
}

/// Passed through a shuffle, so that the compiler keeps what follows from it in uniform registers.
inline u32 warp_index() { return from_lane(thread_index() / kWarpLanes, 0); }

/// The word of the lane whose index differs in the bits of `mask`.
inline u32 exchange(u32 word, u32 mask) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xffffffff;" : "+r"(word) : "r"(mask));
  return word;
}

inline void sync_warp() { asm volatile("bar.warp.sync 0xffffffff;" ::: "memory"); }
inline void sync_block() { asm volatile("bar.sync 0;" ::: "memory"); }
/// As sync_block, for warps that meet from different places in the code.
inline void sync_phase() { asm volatile("barrier.sync 0;" ::: "memory"); }

/// Counts a warp in. The last of `arrivals` sees what the others wrote, and zeroes the counter.
// NOLINTNEXTLINE(readability-non-const-parameter): it does not read assembly.
inline bool arrives_last(u32* counter, u32 arrivals) {
  u32 ticket = 0;
  sync_warp();
  if (lane_index() == 0) {
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(ticket)
                 : "l"(counter), "r"(arrivals - 1)
                 : "memory");
  }
  sync_warp();
  return from_lane(ticket, 0) == arrivals - 1;
}

/// Lets the cache drop a line unwritten. It then holds anything.
inline void discard_line(void* line) {
  asm volatile("discard.global.L2 [%0], 128;" ::"l"(line) : "memory");
}

/// NVIDIA's warps have no priority.
template <u32 Level>
void set_priority() {}

/// From sm_90, a dependent launch starts early. What an unfinished kernel may touch must follow
/// this.
inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Orders this thread's earlier accesses before its later ones, for the whole GPU. It drops what
/// the SM has cached, too.
inline void fence_device() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

inline void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// As instructions address shared memory.
inline u32 shared_base() { return __cvta_generic_to_shared(shared_memory); }
inline u32 shared_address(Shared at) { return shared_base() + at.variable + at.constant; }

inline constexpr bool kCopiesAsynchronously = true;

/// Starts to copy `Bytes` to shared memory or, unless it `reads`, to fill them with zeros.
template <u32 Bytes>
void start_copy(Shared to, const void* from, bool reads) {
#define HEDDLE_COPY(cache)                                                          \
  asm volatile(                                                                     \
      "{ .reg .pred zeros; setp.eq.u32 zeros, %3, 0;"                               \
      "  cp.async." cache                                                           \
      ".shared.global.L2::128B [%0], [%1], %2, zeros; }" ::"r"(shared_address(to)), \
      "l"(from), "n"(Bytes), "r"(u32{reads})                                        \
      : "memory")
  if constexpr (Bytes == 16) {  // NOLINT(bugprone-branch-clone): it does not read assembly.
    HEDDLE_COPY("cg");          // Only this size can pass L1 by.
  } else {
    HEDDLE_COPY("ca");
  }
#undef HEDDLE_COPY
}

inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits until at most `Pending` of this thread's commits are still under way.
template <u32 Pending>
void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

}  // namespace heddle::kernel
