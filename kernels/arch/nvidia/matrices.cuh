#pragma once

// Moves four 8x8 matrices of 16-bit values between shared memory and a warp's registers. Each eight
// lanes give the addresses of one's lines.

#include "kernels/arch/nvidia/thread.cuh"

namespace heddle::kernel {

template <bool Transposed>
Pack<u32, 4> load_matrices(Shared line) {
  Pack<u32, 4> words;
  u32* to = words.values;
  if constexpr (Transposed) {  // NOLINT(bugprone-branch-clone): it does not read assembly.
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(shared_address(line))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(shared_address(line))
                 : "memory");
  }
  return words;
}

/// From sm_90.
template <bool Transposed>
void store_matrices(Shared line, const u32 (&pairs)[4]) {
  if constexpr (Transposed) {  // NOLINT(bugprone-branch-clone): it does not read assembly.
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     shared_address(line)),
                 "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
                 : "memory");
  } else {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     shared_address(line)),
                 "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
                 : "memory");
  }
}

}  // namespace heddle::kernel
