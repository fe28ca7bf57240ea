#pragma once

// The epilogue's operations and conversions, on one lane's values.

#include "kernels/abi/operations.hpp"
#include "kernels/arch/arch.cuh"

namespace heddle::kernel {

/// The machine that abi/elementary.hpp describes.
template <class T>
struct Lane : Hardware<T> {
  using Element = T;
  using Value = T;
  using Word = Either<sizeof(T) == 8, u64, u32>;
  static auto ordered(T x) { return static_cast<Either<kSame<T, u32>, i32, T>>(x); }
};

inline float widen(bf16 value) { return bit_cast<float>(u32{value.bits} << 16); }

// These two are for the formats that the GPU has no instruction for.

template <Fp8 Format>
float widen(f8<Format> value) {
  constexpr Fp8 kFormat = Format;
  return kFormat.widen<float>(u32{value.bits});
}

template <Fp8 Format>
u16 narrow_bytes(f8<Format> /*type*/, float low, float high) {
  constexpr Fp8 kFormat = Format;
  return kFormat.narrow<u32>(low) | kFormat.narrow<u32>(high) << 8;
}

template <class T>
T widen(T value) {
  return value;
}

template <class Value, class T>
Value convert(T element) {
  if constexpr (kSame<T, i8> && kSame<Value, f32>) {
    // The instruction for this shares its slow unit with exp. The last bit of 2^23 is worth 1.
    return bit_cast<f32>(0x4b00'0080U ^ static_cast<u8>(element)) - (0x1p23F + 128);
  } else {
    return static_cast<Value>(widen(element));
  }
}

/// The bits of some values as they are stored.
template <class Output, class Value, u32 Count>
auto narrow(const Pack<Value, Count>& wide) {
  if constexpr (sizeof(Output) == sizeof(Value)) {
    return bit_cast<Bits<Count * sizeof(Output)>>(wide);
  } else if constexpr (sizeof(Output) == 1 && Count == 1) {
    return static_cast<u8>(narrow_bytes(Output{}, wide.values[0], 0));
  } else if constexpr (sizeof(Output) == 1) {
    Pack<u16, Count / 2> pairs;
#pragma unroll
    for (u32 i = 0; i < Count; i += 2)
      pairs.values[i / 2] = narrow_bytes(Output{}, wide.values[i], wide.values[i + 1]);
    return bit_cast<Bits<Count>>(pairs);
  } else if constexpr (Count == 1) {
    return static_cast<u16>(narrow_pair<Output>(wide.values[0], 0));
  } else {
    Pack<u32, Count / 2> pairs;
#pragma unroll
    for (u32 i = 0; i < Count; i += 2) {
      pairs.values[i / 2] = narrow_pair<Output>(wide.values[i], wide.values[i + 1]);
    }
    return bit_cast<Bits<2 * Count>>(pairs);
  }
}

/// The two ways to reduce. Each starts from 0.
template <class Value>
struct Total {
  static Value term(Value x) { return x; }
  static Value join(Value x, Value y) { return x + y; }
};
template <class Value>
struct Largest {
  static Value term(Value x) { return Operations<Lane<Value>>::abs(x); }
  static Value join(Value x, Value y) { return Operations<Lane<Value>>::max(x, y); }
};

}  // namespace heddle::kernel
