#pragma once

#include <string_view>

#include "heddle/export.hpp"

namespace heddle {

/// The type of a matrix's elements.
enum class Type { f16, bf16, f32, f64 };

HEDDLE_API std::string_view name(Type type);
HEDDLE_API int bits(Type type);

}  // namespace heddle
