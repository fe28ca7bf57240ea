#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "heddle/type.hpp"
#include "kernels/abi/epilogue.hpp"

namespace heddle::detail {

struct TypeInfo {
  Type type;
  std::string_view name;  // Also the type's name in device code.
  int bits;
  int precision;  // Significant bits as stored, the implicit one included. 0 for integers.
  Type sum;       // What products of this type are added in.
  bool input;     // Whether A and B can have it,
  bool output;    // and whether C and D can.

  [[nodiscard]] constexpr bool integer() const { return precision == 0; }
};

inline constexpr std::array kTypes{
    TypeInfo{Type::f16, "f16", 16, 11, Type::f32, true, true},
    TypeInfo{Type::bf16, "bf16", 16, 8, Type::f32, true, true},
    TypeInfo{Type::f32, "f32", 32, 24, Type::f32, true, true},
    TypeInfo{Type::f64, "f64", 64, 53, Type::f64, true, true},
    TypeInfo{Type::tf32, "tf32", 32, 24, Type::f32, true, false},
    TypeInfo{Type::i8, "i8", 8, 0, Type::i32, true, false},
    TypeInfo{Type::i32, "i32", 32, 0, Type::i32, false, true},
};

/// Refuses a value that is none of the enumerators.
const TypeInfo& info(Type type);

/// The bytes that `count` elements take.
inline std::int64_t bytes_of(Type type, std::int64_t count = 1) {
  return count * (info(type).bits / 8);
}

/// What a result of this input type is by default.
inline Type stored_as(Type input) { return info(input).output ? input : info(input).sum; }

/// Whether D can have the type `output` if A and B have `input`.
bool gives(Type input, Type output);

/// `value` as an f32, an f64 or an i32, which it must fit.
abi::Scalar scalar_in(Type type, double value);

/// `what` names the text's source in the error.
Type parse_type(std::string_view text, std::string_view what);

}  // namespace heddle::detail
