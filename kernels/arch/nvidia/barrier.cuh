#pragma once

// The barriers that live in shared memory, and the fences around them. From sm_90.

#include "kernels/arch/nvidia/hopper.cuh"

namespace heddle::kernel {

/// Orders this thread's ordinary shared-memory accesses before later ones by TMA or wgmma.
inline void fence_shared_for_async() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// The same for its accesses to global memory.
inline void fence_global_for_async() { asm volatile("fence.proxy.async.global;" ::: "memory"); }

/// Orders the initialisation of barriers before their use by other blocks and by TMA.
inline void fence_barrier_init() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

/// Completes a phase when all its arrivals and all the bytes it expects have come.
struct Barrier {
  static constexpr u32 kBytes = 8;
  u32 address;

  void init(u32 arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                 : "memory");
  }

  void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }

  void arrive_expecting(u32 bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  /// Arrives once the copies that this thread has started have landed.
  void arrive_after_copies() const {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address) : "memory");
  }

  /// Arrives at the barrier of this address in the cluster's block `rank`.
  void arrive_in(u32 rank) const {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(rank, address))
                 : "memory");
  }

  /// Waits until the phase of this parity is over. On a fresh barrier, parity 1 passes at once.
  void wait(u32 parity) const {
    asm volatile(
        "{ .reg .pred over;"
        "  again: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;"
        "  @!over bra again; }" ::"r"(address),
        "r"(parity)
        : "memory");
  }

  /// Whether a wait would pass at once.
  [[nodiscard]] bool is_over(u32 parity) const {
    u32 over;
    asm volatile(
        "{ .reg .pred p; mbarrier.test_wait.parity.shared::cta.b64 p, [%1], %2;"
        "  selp.u32 %0, 1, 0, p; }"
        : "=r"(over)
        : "r"(address), "r"(parity)
        : "memory");
    return over != 0;
  }
};

/// Stores into a block of the cluster, and counts the bytes at that block's barrier.
inline void send(u32 to, Pack<u32, 4> words, Barrier landed) {
  const auto [x, y, z, w] = words.values;
  asm volatile(
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, "
      "[%5];" ::"r"(to),
      "r"(x), "r"(y), "r"(z), "r"(w), "r"(landed.address)
      : "memory");
}

}  // namespace heddle::kernel
