#include "core/types.hpp"

#include <algorithm>
#include <vector>

#include "core/error.hpp"

namespace heddle {

std::string_view name(Type type) { return detail::info(type).name; }
int bits(Type type) { return detail::info(type).bits; }

namespace detail {

const TypeInfo& info(Type type) {
  const auto index = static_cast<std::size_t>(type);
  if (index >= kTypes.size()) refuse("{} is not a heddle::Type", static_cast<int>(type));
  return kTypes[index];
}

bool go_together(Type a, Type b) {
  const int most = std::max(bits(a), bits(b));
  return most >= 8 && (a == b || (std::min(bits(a), bits(b)) <= 8 && most <= 16));
}

bool gives(Type a, Type b, Type output) {
  const bool narrow_to_float = bits(a) <= 16 && info(output).sum == Type::f32;
  return info(output).output && (narrow_to_float || output == sum_of(a, b));
}

abi::Scalar scalar_in(Type type, double value) {
  if (type == Type::f64) return {.f64 = value};
  if (type == Type::f32) return {.f32 = static_cast<float>(value)};
  return {.i32 = static_cast<abi::u32>(static_cast<std::int32_t>(value))};
}

Type parse_type(std::string_view text, std::string_view what) {
  std::vector<std::string_view> names;
  for (const TypeInfo& type : kTypes) {
    if (type.name == text) return type.type;
    names.push_back(type.name);
  }
  refuse("{} is '{}', which is not one of {}", what, text, fmt::join(names, ", "));
}

}  // namespace detail
}  // namespace heddle
