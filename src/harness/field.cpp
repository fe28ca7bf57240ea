#include "harness/field.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>
#include <cmath>

#include "core/error.hpp"
#include "core/matrix.hpp"
#include "core/types.hpp"
#include "harness/fusions.hpp"

namespace heddle::harness {
namespace {

using detail::refuse;

/// Each line has Heddle's name, and then those of people, PyTorch, cuBLASLt and ROCm.
constexpr std::array<std::string_view, 17> kTypeNames{
    "f16 fp16 half float16 r_16f f16_r h",
    "bf16 bfloat16 r_16bf bf16_r",
    "f32 fp32 float float32 single r_32f f32_r s",
    "f64 fp64 double float64 r_64f f64_r d",
    "tf32 tfloat32 xf32 xf32_r",
    "i8 int8 s8 r_8i i8_r",
    "i32 int32 s32 r_32i i32_r",
    "e4m3 f8 fp8 float8 fp8_e4m3 e4m3fn float8_e4m3 float8_e4m3fn r_8f_e4m3 f8_r",
    "e5m2 bf8 fp8_e5m2 float8_e5m2 r_8f_e5m2 bf8_r",
    "e4m3_fnuz e4m3fnuz float8_e4m3fnuz r_8f_e4m3_fnuz f8_fnuz_r",
    "e5m2_fnuz e5m2fnuz float8_e5m2fnuz r_8f_e5m2_fnuz bf8_fnuz_r",
    "e2m1 fp4 float4_e2m1fn_x2 r_4f_e2m1 f4_r",
    "i4 int4 s4 pk_int4_t r_4i",
    "u4 uint4 r_4u",
    "u8 uint8 r_8u u8_r",
    "complex64 c10::complex<float> c_32f f32_c c",
    "complex128 c10::complex<double> c_64f f64_c z",
};

bool is_among(const std::string& word, std::string_view words) {
  return word.find(' ') == std::string::npos &&
         fmt::format(" {} ", words).find(" " + word + " ") != std::string::npos;
}

/// Empty for an unknown spelling.
std::string_view type_called(std::string spelling) {
  if (spelling.starts_with("torch.")) spelling.erase(0, spelling.find('.') + 1);
  for (const std::string_view names : kTypeNames) {
    if (is_among(spelling, names)) return names.substr(0, names.find(' '));
  }
  return {};
}

}  // namespace

std::string Field::word() const { return boost::to_lower_copy(std::string{text}); }

std::string Field::one_of(std::string_view words) const {
  if (!is_among(word(), words)) refuse("{} is '{}', which is not one of: {}", name, text, words);
  return word();
}

bool Field::yes() const { return is_among(one_of("yes no true false 1 0"), "yes true 1"); }

std::int64_t Field::whole(std::int64_t most) const {
  // Data frames write 8 as 8.0.
  const char* end = text.data() + text.size() - (text.ends_with(".0") ? 2 : 0);
  std::int64_t value = -1;
  if (std::from_chars(text.data(), end, value).ptr != end || value < 0 || value > most) {
    refuse("{} is '{}', but must be a whole number from 0 to {}, in plain digits", name, text,
           most);
  }
  return value;
}

std::int64_t Field::extent() const { return whole(detail::kMaxExtent); }

double Field::factor() const {
  const char* end = text.data() + text.size();
  double value = NAN;
  const bool parsed = std::from_chars(text.data(), end, value).ptr == end;
  // The checker allows for no overflow or underflow in the sum's type.
  const bool moderate = value == 0 || std::abs(std::log10(std::abs(value))) <= 20;
  if (!parsed || !moderate) {
    refuse("{} is '{}', but must be 0 or a number from 1e-20 to 1e20 in magnitude, such as 0.5",
           name, text);
  }
  return value;
}

std::string Field::layout() const {
  if (text.size() != 3 || word().find_first_not_of("rc") != std::string::npos) {
    refuse("{} is '{}', but must be r or c for each of A, B and D, such as rcr", name, text);
  }
  return word();
}

std::string Field::any_type() const {
  const std::string_view known = type_called(word());
  return known.empty() ? word() : std::string{known};
}

std::string Field::type() const {
  const std::string_view known = type_called(word());
  return std::string{known.empty() ? heddle::name(detail::parse_type(text, name)) : known};
}

std::string Field::epilogue() const {
  std::string name = word();
  if (std::ranges::count(fusion_names(), scales_and_fusion(name).second) > 0) return name;
  return one_of(fmt::format("{} {}", fmt::join(fusion_names(), " "), fmt::join(kScaleNames, " ")));
}

std::string Field::weights() const { return one_of("none packed sparse"); }

}  // namespace heddle::harness
