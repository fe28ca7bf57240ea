#pragma once

// True f32, which NVIDIA's matrix units lack, in the form of instructions.

#include "kernels/arch/instruction.cuh"

namespace heddle::kernel {

/// 16 x 32 sums over one step of k. Each lane has a square of 4 x 4.
template <class Input, class SumType>
struct Fma {
  using Sum = SumType;
  static constexpr Instruction kShape = portable::kFma;
  static constexpr bool kReadsAcrossK = true;

  template <Side S>
  static Place first_read(u32 lane, bool /*k_major*/) {
    const Cell corner = cell_of(lane, 0);
    return {S == Side::left ? corner.row : corner.column, 0};
  }

  template <bool KMajor, class Locate>
  static Words read(Locate address_of) {
    static_assert(!KMajor);
    return address_of(0).template as<Words>();
  }

  template <Side S>
  static Place place_of(u32 lane, u32 i) {
    return {first_read<S>(lane, false).i + i, 0};
  }

  static void multiply(Sum (&sums)[16], const Words& left, const Words& right) {
#pragma unroll
    for (u32 i = 0; i < 16; ++i) {
      sums[i] = Hardware<Sum>::fused(bit_cast<Input>(left.values[i / 4]),
                                     bit_cast<Input>(right.values[i % 4]), sums[i]);
    }
  }

  /// Lanes one or two apart read the same operand, which halves the cycles of each read.
  static constexpr Cell cell_of(u32 lane, u32 i) {
    return {4 * (lane % 2 + lane / 16 * 2) + i / 4, 4 * (lane / 2 % 8) + i % 4};
  }
};

/// For operands that stay k-major: 4 x 8 sums over four steps of k. Each lane has one.
template <class Input, class SumType>
struct Dot {
  using Sum = SumType;
  static constexpr Instruction kShape = portable::kDot;

  template <Side S>
  static Place first_read(u32 lane, bool /*k_major*/) {
    const Cell cell = cell_of(lane, 0);
    return {S == Side::left ? cell.row : cell.column, 0};
  }

  template <bool KMajor, class Locate>
  static Words read(Locate address_of) {
    static_assert(KMajor);
    return address_of(0).template as<Words>();
  }

  static void multiply(Sum (&sums)[1], const Words& left, const Words& right) {
#pragma unroll
    for (u32 i = 0; i < 4; ++i) {
      sums[0] = Hardware<Sum>::fused(bit_cast<Input>(left.values[i]),
                                     bit_cast<Input>(right.values[i]), sums[0]);
    }
  }

  /// Lanes share their reads as Fma's do.
  static constexpr Cell cell_of(u32 lane, u32 /*i*/) {
    return {lane % 2 + lane / 16 * 2, lane / 2 % 8};
  }
};

}  // namespace heddle::kernel
