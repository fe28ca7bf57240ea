#pragma once

// MFMA, as the portable kernel's instruction: 16 x 16 sums over 64 bytes of k. A lane reads 16
// bytes at once, and feeds them to as many instructions as that takes. This reorders k, which is
// harmless, since both operands do it alike.

#include "kernels/arch/instruction.cuh"

namespace heddle::kernel {

/// In place of a type: a left and a right operand of FP8.
template <class Left, class Right>
struct Fp8Pair {
  u8 bits;
};

/// The instruction for a type: `Part` is what it takes from a lane.
template <class Input>
struct Native;

#define HEDDLE_MFMA(Input, Sum, name, ...)                            \
  template <>                                                         \
  struct Native<Input> {                                              \
    using Part = __VA_ARGS__;                                         \
    static Vector<Sum, 4> mfma(Part a, Part b, Vector<Sum, 4> sums) { \
      return __builtin_amdgcn_mfma_##name(a, b, sums, 0, 0, 0);       \
    }                                                                 \
  };
HEDDLE_MFMA(f32, f32, f32_16x16x4f32, f32)
HEDDLE_MFMA(f64, f64, f64_16x16x4f64, f64)
#ifdef __gfx950__
HEDDLE_MFMA(f16, f32, f32_16x16x32_f16, Vector<_Float16, 8>)
HEDDLE_MFMA(bf16, f32, f32_16x16x32_bf16, Vector<__bf16, 8>)
HEDDLE_MFMA(i8, i32, i32_16x16x64_i8, Vector<i32, 4>)
HEDDLE_MFMA(tf32, f32, f32_16x16x4f32, f32)
#else
HEDDLE_MFMA(f16, f32, f32_16x16x16f16, Vector<_Float16, 4>)
HEDDLE_MFMA(bf16, f32, f32_16x16x16bf16_1k, Vector<short, 4>)
#ifdef __gfx942__
HEDDLE_MFMA(i8, i32, i32_16x16x32_i8, long)
HEDDLE_MFMA(tf32, f32, f32_16x16x8_xf32, Vector<f32, 2>)
#else
HEDDLE_MFMA(i8, i32, i32_16x16x16i8, i32)
HEDDLE_MFMA(tf32, f32, f32_16x16x4f32, f32)
#endif
#endif

// The same instructions read FNUZ on gfx942, and the other formats on gfx950. Their first operand
// is the right one.
#if defined(__gfx942__) || defined(__gfx950__)
#ifdef __gfx942__
using fp8 = e4m3_fnuz;
using bf8 = e5m2_fnuz;
#else
using fp8 = e4m3;
using bf8 = e5m2;
#endif
#define HEDDLE_FP8(left, right)                \
  using left##_##right = Fp8Pair<left, right>; \
  HEDDLE_MFMA(left##_##right, f32, f32_16x16x32_##right##_##left, long)
HEDDLE_FP8(fp8, fp8)
HEDDLE_FP8(fp8, bf8)
HEDDLE_FP8(bf8, fp8)
HEDDLE_FP8(bf8, bf8)
#undef HEDDLE_FP8
#endif
#undef HEDDLE_MFMA

template <class Input, class SumType>
struct Mfma {
  using Sum = SumType;
  static constexpr Instruction kShape = portable::kMfma;
  static constexpr bool kReadsAcrossK = false;

  template <Side S>
  static Place first_read(u32 lane, bool /*k_major*/) {
    return {lane % 16, lane / 16 * u32{sizeof(Words) / sizeof(Input)}};
  }

  template <bool KMajor, class Locate>
  static Words read(Locate address_of) {
    static_assert(KMajor);
    return rounded<Input>(bit_cast<Words>(address_of(0).template as<Bits<16>>()));
  }

  template <Side S>
  static Place place_of(u32 lane, u32 i) {
    const Place first = first_read<S>(lane, true);
    return {first.i, first.k + i};
  }

  /// The operands change places, so that a lane's sums lie along a row, as they do on NVIDIA.
  static void multiply(Sum (&sums)[4], const Words& left, const Words& right) {
    using Part = typename Native<Input>::Part;
    constexpr u32 kParts = sizeof(Words) / sizeof(Part);
    const auto a = bit_cast<Pack<Part, kParts>>(right);
    const auto b = bit_cast<Pack<Part, kParts>>(left);
    Vector<Sum, 4> vector{sums[0], sums[1], sums[2], sums[3]};
#pragma unroll
    for (u32 i = 0; i < kParts; ++i) vector = Native<Input>::mfma(a.values[i], b.values[i], vector);
#pragma unroll
    for (u32 i = 0; i < 4; ++i) sums[i] = vector[i];
  }

  static constexpr Cell cell_of(u32 lane, u32 i) {
    return {lane % 16, kSame<Input, f64> ? lane / 16 + 4 * i : 4 * (lane / 16) + i};
  }
};

#if defined(__gfx942__) || defined(__gfx950__)
/// The same with a sparse right operand, whose Words are four values and then their places.
template <class Input, class Sum>
struct SparseMfma : Mfma<Input, Sum> {
  static void multiply(Sum (&sums)[4], const Words& left, const Words& right) {
    using Element = Either<kSame<Input, f16>, _Float16, short>;
    const auto a = bit_cast<Pack<Vector<Element, 4>, 2>>(right).values[0];
    const auto b = bit_cast<Vector<Element, 8>>(left);
    const auto places = static_cast<int>(right.values[2]);
    Vector<Sum, 4> vector{sums[0], sums[1], sums[2], sums[3]};
    if constexpr (kSame<Input, f16>) {
      vector = __builtin_amdgcn_smfmac_f32_16x16x32_f16(a, b, vector, places, 0, 0);
    } else {
      vector = __builtin_amdgcn_smfmac_f32_16x16x32_bf16(a, b, vector, places, 0, 0);
    }
#pragma unroll
    for (u32 i = 0; i < 4; ++i) sums[i] = vector[i];
  }
};
#endif

}  // namespace heddle::kernel
