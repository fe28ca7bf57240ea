#pragma once

// Flags that the host, a copy or another GPU shares with a running kernel.

#include "kernels/arch/nvidia/thread.cuh"

namespace heddle::kernel {

/// An acquiring load costs less than a fence after a plain one, which would wait for all stores.
inline u32 poll(const u32* flag) {
  u32 word;
  asm volatile("ld.acquire.sys.global.u32 %0, [%1];" : "=r"(word) : "l"(flag) : "memory");
  return word;
}

/// Orders a poll before the loads that follow, as it has done by itself.
inline void see_what_was_published() {}

// NOLINTBEGIN(readability-non-const-parameter): it does not read assembly.

/// Whoever sees the word sees all that this thread has written or seen.
inline void publish(u32* flag, u32 word) {
  asm volatile("st.release.sys.global.u32 [%0], %1;" ::"l"(flag), "r"(word) : "memory");
}

/// Gives the new count, and sees what those who came before had written.
inline u64 count_in(u64* count, u64 more) {
  u64 before;
  asm volatile("atom.acq_rel.gpu.global.add.u64 %0, [%1], %2;"
               : "=l"(before)
               : "l"(count), "l"(more)
               : "memory");
  return before + more;
}

/// Makes a word at least `least`, for later launches to see.
inline void raise_to(u32* word, u32 least) {
  asm volatile("red.relaxed.gpu.global.max.u32 [%0], %1;" ::"l"(word), "r"(least) : "memory");
}

// NOLINTEND(readability-non-const-parameter)

/// Orders every lane's stores before one lane's count_in.
inline void gather_stores() { sync_warp(); }

/// Nanoseconds, alike on every SM.
inline u64 clock_ticks() {
  u64 ticks;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ticks));
  return ticks;
}

inline void nap() { asm volatile("nanosleep.u32 256;"); }

}  // namespace heddle::kernel
