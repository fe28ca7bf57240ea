#pragma once

// Flags that the host, a copy or another GPU shares with a running kernel. Each die has its own L2,
// so a release writes that back, and an acquire invalidates it.

#include "kernels/arch/amd/thread.cuh"

namespace heddle::kernel {

inline u32 poll(const u32* flag) { return __atomic_load_n(flag, __ATOMIC_RELAXED); }

/// Orders a poll before the loads that follow.
inline void see_what_was_published() { __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, ""); }

// NOLINTBEGIN(readability-non-const-parameter): it does not know these builtins.

/// Whoever sees the word sees all that this thread has written or seen.
inline void publish(u32* flag, u32 word) { __atomic_store_n(flag, word, __ATOMIC_RELEASE); }

/// Gives the new count, and sees what those who came before had written.
inline u64 count_in(u64* count, u64 more) {
  return __atomic_add_fetch(count, more, __ATOMIC_ACQ_REL);
}

/// Makes a word at least `least`, for later launches to see.
inline void raise_to(u32* word, u32 least) { __atomic_fetch_max(word, least, __ATOMIC_RELAXED); }

// NOLINTEND(readability-non-const-parameter)

/// Orders every lane's stores before one lane's count_in.
inline void gather_stores() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  sync_warp();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

/// At a constant rate, which the runtime gives.
inline u64 clock_ticks() { return __builtin_amdgcn_s_memrealtime(); }

inline void nap() { __builtin_amdgcn_s_sleep(8); }

}  // namespace heddle::kernel
