#pragma once

// What surrounds Hopper's matrix instruction. The instruction itself names every register of its
// result, so it is generated for each kernel.

#include "kernels/abi/base.hpp"

namespace heddle::kernel {

using namespace abi;

/// Describes a swizzled tile in shared memory to wgmma.
struct MatrixDescriptor {
  u32 low;
  u32 high;

  /// `slab_bytes` apart along m or n, for an MN-major tile; K-major ones ignore it.
  static MatrixDescriptor of(u32 address, u32 line_bytes, u32 slab_bytes) {
    const u32 swizzle = line_bytes == 128 ? 1 : line_bytes == 64 ? 2 : 3;
    const u32 eight_lines = 8 * line_bytes;
    return {((address & 0x3ffff) >> 4) | (slab_bytes >> 4 << 16),
            (eight_lines >> 4) | (swizzle << 30)};
  }

  /// The instruction's operand for the part of the tile `bytes` further on.
  [[nodiscard]] u64 at(u32 bytes) const { return u64{high} << 32 | (low + (bytes >> 4)); }
};

/// Orders earlier accesses to the sums' registers before the wgmmas that follow.
inline void fence_mma() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

inline void commit_mma() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <u32 Pending>
void wait_for_mma() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// Keeps the compiler from moving ordinary accesses to a sum in among the wgmmas that write it.
inline void pin_register(float& sum) { asm volatile("" : "+f"(sum)::"memory"); }
inline void pin_register(int& sum) { asm volatile("" : "+r"(sum)::"memory"); }
inline void pin_register(u32& word) { asm volatile("" : "+r"(word)::"memory"); }

}  // namespace heddle::kernel
