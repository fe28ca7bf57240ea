#pragma once

// How each type is stored, and how it widens to the type of the panels and narrows back. Narrowing
// rounds to nearest even, and keeps NaN and infinity, but FP8 saturates.

#include <bit>
#include <type_traits>

#include "cpu/simd/vector.hpp"
#include "heddle/type.hpp"
#include "kernels/abi/fp8.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

template <int Lanes>
using Bits = Vector<std::uint32_t, Lanes>;
template <int Lanes>
using Floats = Vector<float, Lanes>;

template <int Lanes>
Bits<Lanes> load_halves(const std::uint16_t* from) {
  return extend<std::uint32_t, Lanes>(load<std::uint16_t, Lanes>(from));
}

template <int Lanes>
void store_halves(std::uint16_t* to, Bits<Lanes> bits) {
  store(to, convert<std::uint16_t, Lanes>(bits));
}

template <class T>
struct Plain {
  using Stored = T;
  template <int Lanes>
  static Vector<T, Lanes> read(const T* from) {
    return load<T, Lanes>(from);
  }
  template <int Lanes>
  static void write(T* to, Vector<T, Lanes> values) {
    store(to, values);
  }
};

struct Bf16 {
  using Stored = std::uint16_t;
  template <int Lanes>
  static Floats<Lanes> read(const Stored* from) {
    return std::bit_cast<Floats<Lanes>>(load_halves<Lanes>(from) << 16);
  }
  template <int Lanes>
  static void write(Stored* to, Floats<Lanes> values) {
    const auto bits = std::bit_cast<Bits<Lanes>>(values);
    const Bits<Lanes> rounded = bits + 0x7fff + (bits >> 16 & 1);
    const Bits<Lanes> quiet_nan = bits | 0x0040'0000;
    store_halves<Lanes>(to, ((bits & 0x7fff'ffff) > 0x7f80'0000 ? quiet_nan : rounded) >> 16);
  }
};

struct F16 {
  using Stored = std::uint16_t;
  static constexpr std::uint32_t kRebias = (127 - 15) << 23;
  static constexpr float kLeastNormal = 0x1p-14F;

  template <int Lanes>
  static Floats<Lanes> read(const Stored* from) {
    const Bits<Lanes> half = load_halves<Lanes>(from);
    const Bits<Lanes> magnitude = half & 0x7fff;
    const Bits<Lanes> normal = (magnitude << 13) + kRebias;
    // A subnormal, given the least normal exponent, is too large by just that number.
    const auto subnormal =
        std::bit_cast<Bits<Lanes>>(std::bit_cast<Floats<Lanes>>(normal + (1 << 23)) - kLeastNormal);
    const Bits<Lanes> wide = magnitude < 0x0400   ? subnormal
                             : magnitude < 0x7c00 ? normal
                                                  : normal + kRebias;
    return std::bit_cast<Floats<Lanes>>(wide | (half ^ magnitude) << 16);
  }

  template <int Lanes>
  static void write(Stored* to, Floats<Lanes> values) {
    const auto bits = std::bit_cast<Bits<Lanes>>(values);
    const Bits<Lanes> magnitude = bits & 0x7fff'ffff;
    const Bits<Lanes> normal = (magnitude - kRebias + 0x0fff + (magnitude >> 13 & 1)) >> 13;
    // Floats next to 0.5 are one subnormal apart, so adding it does the rounding.
    const auto subnormal =
        std::bit_cast<Bits<Lanes>>(std::bit_cast<Floats<Lanes>>(magnitude) + 0.5F) & 0x07ff;
    Bits<Lanes> half = magnitude < std::bit_cast<std::uint32_t>(kLeastNormal) ? subnormal : normal;
    half = half > 0x7c00 ? 0x7c00 : half;
    half = magnitude > 0x7f80'0000 ? 0x7e00 : half;
    store_halves<Lanes>(to, half | (bits ^ magnitude) >> 16);
  }
};

struct Tf32 {
  using Stored = std::uint32_t;
  template <int Lanes>
  static Floats<Lanes> read(const Stored* from) {
    const Bits<Lanes> bits = load<Stored, Lanes>(from);
    const Bits<Lanes> rounded = bits + 0x0fff + (bits >> 13 & 1);
    return std::bit_cast<Floats<Lanes>>((bits & 0x7fff'ffff) > 0x7f80'0000 ? bits
                                                                           : rounded & 0xffff'e000);
  }
};

struct I8 {
  using Stored = std::int8_t;
  template <int Lanes>
  static Floats<Lanes> read(const Stored* from) {
    // In steps, since compilers widen by more than twice only one lane at a time.
    const auto halves = extend<std::int16_t, Lanes>(load<Stored, Lanes>(from));
    return convert<float, Lanes>(extend<std::int32_t, Lanes>(halves));
  }
};

template <abi::Fp8 Format>
struct F8 {
  using Stored = std::uint8_t;
  template <int Lanes>
  static Floats<Lanes> read(const Stored* from) {
    const auto halves = extend<std::uint16_t, Lanes>(load<Stored, Lanes>(from));
    return Format.template widen<Floats<Lanes>>(extend<std::uint32_t, Lanes>(halves));
  }
  template <int Lanes>
  static void write(Stored* to, Floats<Lanes> values) {
    store(to, convert<Stored, Lanes>(Format.template narrow<Bits<Lanes>>(values)));
  }
};

/// Calls `function` with the format of a type that D can have, and that widens to T.
template <class T, class Function>
void with_output_format(Type type, Function function) {
  if constexpr (std::is_same_v<T, float>) {
    if (type == Type::f16) return function(F16{});
    if (type == Type::bf16) return function(Bf16{});
    if (type == Type::e4m3) return function(F8<abi::kE4m3>{});
    if (type == Type::e5m2) return function(F8<abi::kE5m2>{});
    if (type == Type::e4m3_fnuz) return function(F8<abi::kE4m3Fnuz>{});
    if (type == Type::e5m2_fnuz) return function(F8<abi::kE5m2Fnuz>{});
  }
  function(Plain<T>{});
}

/// The same for any type.
template <class T, class Function>
void with_format(Type type, Function function) {
  if constexpr (std::is_same_v<T, float>) {
    if (type == Type::tf32) return function(Tf32{});
    if (type == Type::i8) return function(I8{});
  }
  with_output_format<T>(type, function);
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
