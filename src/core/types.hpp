#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "heddle/type.hpp"

namespace heddle::detail {

struct TypeInfo {
  Type type;
  std::string_view name;  // Also the type's name in device code and PTX.
  int bits;
  int precision;  // Significant bits, the implicit one included.
  Type sum;       // What products of this type are added in.
};

inline constexpr std::array kTypes{
    TypeInfo{Type::f16, "f16", 16, 11, Type::f32},
    TypeInfo{Type::bf16, "bf16", 16, 8, Type::f32},
    TypeInfo{Type::f32, "f32", 32, 24, Type::f32},
    TypeInfo{Type::f64, "f64", 64, 53, Type::f64},
};

/// Refuses a value that is none of the enumerators.
const TypeInfo& info(Type type);

/// The bytes that `count` elements take.
inline std::int64_t bytes_of(Type type, std::int64_t count = 1) {
  return count * (info(type).bits / 8);
}

/// `what` names the text's source in the error.
Type parse_type(std::string_view text, std::string_view what);

}  // namespace heddle::detail
