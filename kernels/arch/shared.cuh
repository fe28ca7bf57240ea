#pragma once

// Shared memory, by 32-bit address, and the barriers that live in it. NVIDIA, from sm_90.

#include "kernels/abi/base.hpp"

namespace heddle::kernel {

using namespace abi;

/// The start of the block's shared memory. Swizzled tiles need the alignment.
inline u32 shared_base() {
  alignas(1024) extern __shared__ u8 shared_memory[];
  return __cvta_generic_to_shared(shared_memory);
}

inline void store_shared(u32 address, u16 value) {
  asm volatile("st.shared.u16 [%0], %1;" ::"r"(address), "h"(value) : "memory");
}

inline void store_shared(u32 address, float value) {
  asm volatile("st.shared.f32 [%0], %1;" ::"r"(address), "f"(value) : "memory");
}

inline void store_shared(u32 address, float first, float second) {
  asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(address), "f"(first), "f"(second)
               : "memory");
}

/// Stores four 8x8 matrices of 16-bit values. Lane l gives the address of line l % 8 of matrix l
/// / 8.
template <bool Transposed>
void store_matrices(u32 address, const u32 (&pairs)[4]) {
  if constexpr (Transposed) {  // NOLINT(bugprone-branch-clone): it does not read assembly.
    asm volatile(
        "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
        "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
        : "memory");
  } else {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
                 "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
                 : "memory");
  }
}

/// Orders this thread's ordinary shared-memory accesses before later ones by TMA or wgmma.
inline void fence_shared_for_async() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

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

  /// Arrives at the barrier of this address in the cluster's block `rank`.
  void arrive_in(u32 rank) const {
    asm volatile(
        "{ .reg .u32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
        "  mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(address),
        "r"(rank)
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
};

}  // namespace heddle::kernel
