#pragma once

#include <string_view>

#include "heddle/export.hpp"

namespace heddle {

/// The type of a matrix's elements. tf32 is f32 data that is rounded to 11 bits as it is
/// multiplied. FP8 has the Open Compute Project's two formats, and gfx942's. i4 and u4 lie two to a
/// byte, and are only for `quantize` and `pack_weights`.
enum class Type { f16, bf16, f32, f64, tf32, i8, i32, e4m3, e5m2, e4m3_fnuz, e5m2_fnuz, i4, u4 };

HEDDLE_API std::string_view name(Type type);
HEDDLE_API int bits(Type type);

}  // namespace heddle
