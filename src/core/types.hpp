#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "heddle/type.hpp"
#include "kernels/abi/epilogue.hpp"
#include "kernels/abi/fp8.hpp"

namespace heddle::detail {

struct TypeInfo {
  Type type;
  std::string_view name;  // Also the type's name in device code.
  int bits;
  int precision;  // Significant bits as stored, the implicit one included. 0 for integers.
  Type sum;       // What products of this type are added in.
  bool input;     // Whether A and B can have it,
  bool output;    // and whether C and D can.
  abi::Fp8 fp8{};

  [[nodiscard]] constexpr bool integer() const { return precision == 0; }
  [[nodiscard]] constexpr bool is_fp8() const { return fp8 != abi::Fp8{}; }
  /// An element of only these is NaN, or -1.
  [[nodiscard]] constexpr abi::u8 nan_byte() const { return fp8.fnuz() ? 0x80 : 0xff; }
};

inline constexpr std::array kTypes{
    TypeInfo{Type::f16, "f16", 16, 11, Type::f32, true, true},
    TypeInfo{Type::bf16, "bf16", 16, 8, Type::f32, true, true},
    TypeInfo{Type::f32, "f32", 32, 24, Type::f32, true, true},
    TypeInfo{Type::f64, "f64", 64, 53, Type::f64, true, true},
    TypeInfo{Type::tf32, "tf32", 32, 24, Type::f32, true, false},
    TypeInfo{Type::i8, "i8", 8, 0, Type::i32, true, false},
    TypeInfo{Type::i32, "i32", 32, 0, Type::i32, false, true},
    TypeInfo{Type::e4m3, "e4m3", 8, 4, Type::f32, true, true, abi::kE4m3},
    TypeInfo{Type::e5m2, "e5m2", 8, 3, Type::f32, true, true, abi::kE5m2},
    TypeInfo{Type::e4m3_fnuz, "e4m3_fnuz", 8, 4, Type::f32, true, true, abi::kE4m3Fnuz},
    TypeInfo{Type::e5m2_fnuz, "e5m2_fnuz", 8, 3, Type::f32, true, true, abi::kE5m2Fnuz},
    TypeInfo{Type::i4, "i4", 4, 0, Type::f32, false, false},
    TypeInfo{Type::u4, "u4", 4, 0, Type::f32, false, false},
};

/// Refuses a value that is none of the enumerators.
const TypeInfo& info(Type type);

/// The bytes that `count` elements take. For 4 bits, it rounds up.
inline std::int64_t bytes_of(Type type, std::int64_t count = 1) {
  const int bits = info(type).bits;
  return bits == 4 ? (count + 1) >> 1 : count * (bits / 8);
}

/// What a result of this input type is by default.
inline Type stored_as(Type input) { return info(input).output ? input : info(input).sum; }

/// Whether one can be A's type, and the other B's. If they differ, one has 4 or 8 bits, and the
/// other 8 or 16.
bool go_together(Type a, Type b);

/// What the products of two such types are added in.
inline Type sum_of(Type a, Type b) { return a == b ? info(a).sum : Type::f32; }

/// Whether D can have the type `output` if A and B have those.
bool gives(Type a, Type b, Type output);

/// `value` as an f32, an f64 or an i32, which it must fit.
abi::Scalar scalar_in(Type type, double value);

/// `what` names the text's source in the error.
Type parse_type(std::string_view text, std::string_view what);

}  // namespace heddle::detail
