#pragma once

// mma.sync, as the portable kernel's instruction: 16 x 16 sums over 32 bytes of k.

#include "kernels/arch/instruction.cuh"
#include "kernels/arch/nvidia/matrices.cuh"

namespace heddle::kernel {

// One instruction gives 16 x 8 sums.

#define HEDDLE_MMA(Input, Sum, name, kind)                                                \
  inline void mma(Input /*type*/, Sum* sums, const u32* left, const u32* right) {         \
    asm volatile("mma.sync.aligned." name                                                 \
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"       \
                 : kind(sums[0]), kind(sums[1]), kind(sums[2]), kind(sums[3])             \
                 : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), \
                   "r"(right[1]));                                                        \
  }
// NOLINTBEGIN(readability-non-const-parameter): it does not read assembly.
HEDDLE_MMA(f16, f32, "m16n8k16.row.col.f32.f16.f16.f32", "+f")
HEDDLE_MMA(bf16, f32, "m16n8k16.row.col.f32.bf16.bf16.f32", "+f")
HEDDLE_MMA(tf32, f32, "m16n8k8.row.col.f32.tf32.tf32.f32", "+f")
HEDDLE_MMA(i8, i32, "m16n8k32.row.col.s32.s8.s8.s32", "+r")
#undef HEDDLE_MMA

inline void mma(f64 /*type*/, f64* sums, const u32* left_words, const u32* right_words) {
  const auto wide = [](const u32* words) {
    return bit_cast<f64>(Pack<u32, 2>{words[0], words[1]});
  };
  const f64 left[2]{wide(left_words), wide(left_words + 2)};
  const f64 right = wide(right_words);
#if __CUDA_ARCH__ >= 900  // The older, smaller shape runs at half the rate there.
  asm volatile(
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64"
      " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(left[0]), "d"(left[1]), "d"(right));
#else
#pragma unroll
  for (u32 half = 0; half < 2; ++half) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(sums[2 * half]), "+d"(sums[2 * half + 1])
                 : "d"(left[half]), "d"(right));
  }
#endif
}
// NOLINTEND(readability-non-const-parameter)

/// Each four neighbouring lanes transpose their square of words.
inline Words transpose_in_quads(Words words) {
#pragma unroll
  for (u32 bit = 1; bit < 4; bit *= 2) {
    const bool upper = (lane_index() & bit) != 0;
#pragma unroll
    for (u32 i = 0; i < 4; ++i) {
      if ((i & bit) != 0) continue;
      u32& low = words.values[i];
      u32& high = words.values[i + bit];
      const u32 received = exchange(upper ? low : high, bit);
      low = upper ? received : low;
      high = upper ? high : received;
    }
  }
  return words;
}

template <class Input, class SumType>
struct MmaSync {
  using Sum = SumType;
  static constexpr Instruction kShape = portable::kMmaSync;
  static constexpr bool kReadsAcrossK = sizeof(Input) == 2 || kSame<Input, f64>;

  template <Side S>
  static Place first_read(u32 lane, bool k_major) {
    if constexpr (kSame<Input, f64>) return {lane / 4, lane % 4};
    // The instruction takes the left operand's matrices down the rows, and the right's along k.
    const u32 down = S == Side::left ? lane / 8 % 2 : lane / 16;
    const u32 along = S == Side::left ? lane / 16 : lane / 8 % 2;
    constexpr u32 kMatrixDepth = 16 / sizeof(Input);
    return k_major ? Place{8 * down + lane % 8, kMatrixDepth * along}
                   : Place{8 * down, kMatrixDepth * along + lane % 8};
  }

  template <bool KMajor, class Locate>
  static Words read(Locate address_of) {
    if constexpr (kSame<Input, f64>) {
      return bit_cast<Words>(
          Pack<f64, 2>{address_of(0).template as<f64>(), address_of(8).template as<f64>()});
    } else {
      static_assert(KMajor || kReadsAcrossK);
      return rounded<Input>(load_matrices<!KMajor>(address_of(0)));
    }
  }

  template <Side S>
  static Place place_of(u32 lane, u32 i) {
    constexpr u32 kPerWord = 4 / sizeof(Input);
    const u32 word = i / kPerWord;
    const u32 down = S == Side::left ? word % 2 : word / 2;
    const u32 along = S == Side::left ? word / 2 : word % 2;
    return {8 * down + lane / 4, (4 * along + lane % 4) * kPerWord + i % kPerWord};
  }

  static void multiply(Sum (&sums)[8], const Words& left, const Words& right) {
    mma(Input{}, sums, left.values, right.values);
    mma(Input{}, sums + 4, left.values, right.values + 2);
  }

  static constexpr Cell cell_of(u32 lane, u32 i) {
    return {lane / 4 + 8 * (i / 2 % 2), 2 * (lane % 4) + i % 2 + 8 * (i / 4)};
  }

  /// A row of two blocks, narrowed to 16 bits, is a pair in each of four lanes, four times over.
  /// Stored like that it would fill no sector, so the lanes trade until each has eight neighbours.
  static Words gather_row(const Pack<u32, 8>& pairs, u32 half) {
    const u32* all = pairs.values + half;
    return transpose_in_quads({all[0], all[2], all[4], all[6]});
  }
  static Cell gathered_cell(u32 lane, u32 half) { return {lane / 4 + 8 * half, 8 * (lane % 4)}; }
};

}  // namespace heddle::kernel
