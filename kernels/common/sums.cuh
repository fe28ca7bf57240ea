#pragma once

#include "kernels/arch/arch.cuh"
#include "kernels/common/scheduler.cuh"

namespace heddle::kernel {

/// One thread's share of a tile: its part of each of some instructions' results.
template <class Sum, u32 Blocks, u32 PerBlock>
struct ThreadSums {
  static constexpr u32 kCount = Blocks * PerBlock;
  static constexpr u32 kPerPack = 16 / sizeof(Sum);
  static constexpr u32 kPacks = kCount / kPerPack;
  using Packed = Pack<Sum, kPerPack>;

  Sum blocks[Blocks][PerBlock];

  Sum& operator[](u32 i) { return blocks[i / PerBlock][i % PerBlock]; }

  [[nodiscard]] Packed pack(u32 index) {
    Packed packed;
#pragma unroll
    for (u32 i = 0; i < kPerPack; ++i) packed.values[i] = (*this)[index * kPerPack + i];
    return packed;
  }

  /// `to` is the lane's place in a part: a warp's packs are stored lane by lane.
  void store(Packed* to) {
#pragma unroll
    for (u32 i = 0; i < kPacks; ++i) to[i * kWarpLanes] = pack(i);
  }

  /// The first two parts can be added in either order, so either can stay in registers.
  static bool reads_back(Part own) { return own.index > 1; }

  /// From being one part, these become the total of all the parts, which lie `pitch` apart.
  /// As many parts are loaded at once as fit in `Spare` registers.
  template <u32 Spare>
  void add_in_order(const Packed* parts, u32 pitch, Part own) {
    constexpr u32 kAtOnce = Spare < 8 * kPacks ? 1 : min(Spare / 4 / kPacks, 8U);
    const bool keeps = !reads_back(own);
#pragma unroll
    for (u32 i = 0; i < kCount; ++i) (*this)[i] = keeps ? (*this)[i] : -Sum{};
#pragma unroll 1
    for (u32 next = keeps ? 1 : 0; next < own.count; next += kAtOnce) {
      Packed loaded[kAtOnce][kPacks];
#pragma unroll
      for (u32 j = 0; j < kAtOnce; ++j) {
        const u32 part = next + j == 1 && own.index == 1 ? 0 : min(next + j, own.count - 1);
#pragma unroll
        for (u32 i = 0; i < kPacks; ++i) loaded[j][i] = parts[part * pitch + i * kWarpLanes];
      }
#pragma unroll
      for (u32 j = 0; j < kAtOnce; ++j) {
        if (j == 0 || next + j < own.count) add(loaded[j]);
      }
    }
  }

  void add(const Packed (&packs)[kPacks]) {
#pragma unroll
    for (u32 i = 0; i < kCount; ++i) {
      (*this)[i] = plus((*this)[i], packs[i / kPerPack].values[i % kPerPack]);
    }
  }

  /// Integers wrap.
  static Sum plus(Sum x, Sum y) {
    if constexpr (kSame<Sum, i32>) {
      return static_cast<Sum>(static_cast<u32>(x) + static_cast<u32>(y));
    } else {
      return x + y;
    }
  }
};

}  // namespace heddle::kernel
