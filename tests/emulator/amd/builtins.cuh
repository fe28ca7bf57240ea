#pragma once

// AMD's builtins, for a host compiler. The MFMA layouts are those of AMD's matrix instruction
// calculator, and each target has only its own instructions.

#include "tests/emulator/entry.cuh"

#define __AMDGCN__
#define __bf16 short

namespace heddle::emulator {

template <class T>
struct Plain {
  T value;
  operator double() const { return value; }
};

struct Bf16 {
  unsigned short bits;
  operator double() const { return __builtin_bit_cast(float, unsigned{bits} << 16); }
};

/// The instruction ignores the low bits.
struct Xf32 {
  unsigned bits;
  operator double() const { return __builtin_bit_cast(float, bits & 0xffff'e000); }
};

/// gfx942 has one zero, and NaN in place of the other. gfx950 follows the Open Compute Project.
template <int FractionBits>
struct Small {
  unsigned char bits;
  operator double() const {
    const int magnitude = bits & 0x7f;
    const double sign = bits == magnitude ? 1 : -1;
    int bias = 1 << (6 - FractionBits);
#ifdef __gfx942__
    if (bits == 0x80) return __builtin_nan("");
#else
    --bias;
    if (FractionBits == 2 && magnitude == 0x7c) return sign * __builtin_inf();
    if (magnitude >= (FractionBits == 2 ? 0x7d : 0x7f)) return __builtin_nan("");
#endif
    const int exponent = magnitude >> FractionBits == 0 ? 1 : magnitude >> FractionBits;
    return __builtin_ldexp(sign * (magnitude - ((exponent - 1) << FractionBits)),
                           exponent - bias - FractionBits);
  }
};

template <class Left, unsigned Depth, class Right = Left, class Part, class Sums>
Sums mfma(Part a, Part b, Sums sums, int, int, int) {
  constexpr unsigned kEach = 16 * Depth / kWaveLanes;
  struct Lefts {
    Left at[kEach];
  };
  struct Rights {
    Right at[kEach];
  };
  const auto left = __builtin_bit_cast(Lefts, a);
  const auto right = __builtin_bit_cast(Rights, b);
  const unsigned line = running.thread % 16;
  const unsigned group = running.thread % kWaveLanes / 16;
  Product& product = *running.wave.product;
  product.depth = Depth;
  for (unsigned e = 0; e < kEach; ++e) {
    product.a[line][kEach * group + e] = left.at[e];
    product.b[kEach * group + e][line] = right.at[e];
  }
  running.wave.multiply();
  for (unsigned e = 0; e < 4; ++e) {
    const double addend = product.d[sizeof sums[0] == 8 ? group + 4 * e : 4 * group + e][line];
    if constexpr (__is_same(Left, Plain<signed char>)) {
      sums[e] = static_cast<int>(sums[e] + static_cast<long>(addend));
    } else {
      sums[e] += addend;
    }
  }
  return sums;
}

/// Two bits of `places` say where each value lies in its four.
template <class Element, class Values, class Dense, class Sums>
Sums smfmac(Values a, Dense b, Sums sums, int places, int, int) {
  Dense spread{};
  for (unsigned e = 0; e < 4; ++e) spread[e / 2 * 4 + (places >> 2 * e & 3)] = a[e];
  return mfma<Element, 32>(spread, b, sums, 0, 0, 0);
}

inline int read_lane(int value, unsigned lane) {
  running.wave.meet();
  running.wave.passed[running.thread % kWaveLanes] = value;
  running.wave.meet();
  return running.wave.passed[lane];
}

/// Blocks run one after another, so nothing need be atomic.
inline unsigned increment(unsigned* counter, unsigned most) {
  const unsigned before = *counter;
  *counter = before >= most ? 0 : before + 1;
  return before;
}

}  // namespace heddle::emulator

#define __builtin_amdgcn_workitem_id_x() emulator::running.thread
#define __builtin_amdgcn_workgroup_id_x() emulator::running.block
#define __builtin_amdgcn_workgroup_size_x() emulator::running.threads
#define __builtin_amdgcn_grid_size_x() (emulator::running.blocks * emulator::running.threads)
#define __builtin_amdgcn_readfirstlane(value) (value)
#define __builtin_amdgcn_readlane emulator::read_lane
#define __builtin_amdgcn_ds_bpermute(address, value) emulator::read_lane(value, (address) / 4 % 64)
#define __builtin_amdgcn_atomic_inc32(counter, most, order, scope) \
  emulator::increment(counter, most)
#define __atomic_fetch_max(word, least, order) (*(word) = *(word) < (least) ? (least) : *(word))
#define __builtin_amdgcn_wave_barrier() emulator::running.wave.meet()
#define __builtin_amdgcn_s_barrier() emulator::running.wave.barrier()
#define __builtin_amdgcn_fence(order, scope)
#define __builtin_amdgcn_sched_barrier(mask)
#define __builtin_amdgcn_s_setprio(level)
#define __builtin_amdgcn_s_memrealtime() (emulator::running.wave.nanoseconds() / 40)
#define __builtin_amdgcn_s_sleep(time) emulator::running.wave.nap()

#define __builtin_amdgcn_mfma_f32_16x16x4f32 emulator::mfma<emulator::Plain<float>, 4>
#define __builtin_amdgcn_mfma_f64_16x16x4f64 emulator::mfma<emulator::Plain<double>, 4>
#define __builtin_amdgcn_mfma_f32_16x16x16f16 emulator::mfma<emulator::Plain<_Float16>, 16>
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k emulator::mfma<emulator::Bf16, 16>
#ifndef __gfx90a__
#define __builtin_amdgcn_smfmac_f32_16x16x32_f16 emulator::smfmac<emulator::Plain<_Float16>>
#define __builtin_amdgcn_smfmac_f32_16x16x32_bf16 emulator::smfmac<emulator::Bf16>
#define HEDDLE_SMALL(left, right) emulator::mfma<emulator::Small<left>, 32, emulator::Small<right>>
#define __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8 HEDDLE_SMALL(3, 3)
#define __builtin_amdgcn_mfma_f32_16x16x32_fp8_bf8 HEDDLE_SMALL(3, 2)
#define __builtin_amdgcn_mfma_f32_16x16x32_bf8_fp8 HEDDLE_SMALL(2, 3)
#define __builtin_amdgcn_mfma_f32_16x16x32_bf8_bf8 HEDDLE_SMALL(2, 2)
#endif
#if defined(__gfx90a__)
#define __builtin_amdgcn_mfma_i32_16x16x16i8 emulator::mfma<emulator::Plain<signed char>, 16>
#elif defined(__gfx942__)
#define __builtin_amdgcn_mfma_i32_16x16x32_i8 emulator::mfma<emulator::Plain<signed char>, 32>
#define __builtin_amdgcn_mfma_f32_16x16x8_xf32 emulator::mfma<emulator::Xf32, 8>
#elif defined(__gfx950__)
#define __builtin_amdgcn_mfma_f32_16x16x32_f16 emulator::mfma<emulator::Plain<_Float16>, 32>
#define __builtin_amdgcn_mfma_f32_16x16x32_bf16 emulator::mfma<emulator::Bf16, 32>
#define __builtin_amdgcn_mfma_i32_16x16x64_i8 emulator::mfma<emulator::Plain<signed char>, 64>
#endif
