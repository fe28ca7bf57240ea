#include "harness/numbers.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <map>
#include <mutex>
#include <random>
#include <tuple>

#include "core/types.hpp"

namespace heddle::harness {
namespace {

/// An IEEE 754 binary format, or one of FP8, which gives up special values for range.
struct Format {
  explicit Format(Type type)
      : fraction_bits(detail::info(type).precision - 1),
        sign_bit(bits(type) - 1),
        one_zero(type == Type::e4m3_fnuz || type == Type::e5m2_fnuz),
        bias((1 << (sign_bit - fraction_bits - 1)) - (one_zero ? 0 : 1)),
        has_infinity(!one_zero && type != Type::e4m3),
        saturation(bits(type) > 8            ? 0
                   : type == Type::e4m3      ? 448
                   : type == Type::e4m3_fnuz ? 240
                                             : 57344) {}

  /// The exponent of the last place of `value`.
  [[nodiscard]] int quantum(double value) const {
    return std::max(std::ilogb(value), 1 - bias) - fraction_bits;
  }
  [[nodiscard]] double round(double value) const {
    if (saturation > 0 && std::abs(value) >= saturation) return std::copysign(saturation, value);
    if (value == 0 || !std::isfinite(value)) return value;
    const int last = quantum(value);
    const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -last)), last);
    return saturation == 0 && std::ilogb(rounded) > bias ? std::copysign(HUGE_VAL, value) : rounded;
  }
  [[nodiscard]] std::uint64_t sign() const { return std::uint64_t{1} << sign_bit; }
  [[nodiscard]] std::uint64_t infinity() const {
    return (std::uint64_t{2} * bias + 1) << fraction_bits;
  }
  [[nodiscard]] std::uint64_t nan() const {
    return one_zero ? sign() : has_infinity ? infinity() + 1 : sign() - 1;
  }

  int fraction_bits;
  int sign_bit;
  bool one_zero;  // What would be the other is NaN.
  int bias;
  bool has_infinity;
  double saturation;  // 0 if it overflows instead.
};

Pool pool_of_nibbles(Type type, std::mt19937& random) {
  Pool pool{{}, std::vector<std::byte>(Pool::kPeriod)};
  for (std::int64_t i = 0; i < Pool::kPeriod; ++i) {
    const int number = static_cast<int>(random() % 16) - (type == Type::i4 ? 8 : 0);
    pool.numbers.push_back(number);
    for (const std::int64_t at : {i, i + Pool::kPeriod})
      pool.encoded[at / 2] |= static_cast<std::byte>((number & 15) << at % 2 * 4);
  }
  return pool;
}

}  // namespace

double round_to(Type type, double value) {
  if (!detail::info(type).integer()) return Format{type}.round(value);
  const double period = std::ldexp(1.0, bits(type));
  return value - period * std::floor(value / period + 0.5);
}

double as_multiplied(Type type, double value) {
  if (type != Type::tf32) return value;
  Format format{type};
  format.fraction_bits = 10;
  return format.round(value);
}

double decode(Type type, const std::byte* element) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t word = 0;
  std::memcpy(&word, element, detail::bytes_of(type));
  if (detail::info(type).integer()) return round_to(type, static_cast<double>(word));

  const Format format{type};
  if (format.one_zero && word == format.nan()) return NAN;
  const double sign = (word & format.sign()) != 0 ? -1 : 1;
  word &= ~format.sign();
  if (word >= format.nan()) return NAN;
  if (format.has_infinity && word == format.infinity()) return sign * HUGE_VAL;

  const int field = std::max(static_cast<int>(word >> format.fraction_bits), 1);
  const std::uint64_t significand =
      word - (static_cast<std::uint64_t>(field - 1) << format.fraction_bits);
  return sign *
         std::ldexp(static_cast<double>(significand), field - format.bias - format.fraction_bits);
}

void encode(Type type, double value, std::byte* element) {
  if (detail::info(type).integer()) {
    const auto whole = static_cast<std::int64_t>(value);
    std::memcpy(element, &whole, detail::bytes_of(type));
    return;
  }
  const Format format{type};
  const double magnitude = std::abs(round_to(type, value));
  std::uint64_t word = std::isnan(value) ? format.nan() : format.infinity();
  if (std::isfinite(magnitude)) {
    const int quantum = format.quantum(magnitude);
    const int field = quantum + format.fraction_bits + format.bias;
    word = (static_cast<std::uint64_t>(field - 1) << format.fraction_bits) +
           static_cast<std::uint64_t>(std::ldexp(magnitude, -quantum));
  }
  if (std::signbit(value) && (word != 0 || !format.one_zero)) word |= format.sign();
  std::memcpy(element, &word, detail::bytes_of(type));
}

const Pool& Pool::of(Type type, Values values, char role) {
  static std::mutex mutex;
  static std::map<std::tuple<Type, Values, char>, Pool> pools;
  const std::scoped_lock lock{mutex};
  Pool& pool = pools[{type, values, role}];
  if (!pool.numbers.empty()) return pool;

  std::mt19937 random(role);
  if (bits(type) == 4) return pool = pool_of_nibbles(type, random);
  std::normal_distribution<double> normal;
  const bool small = values == Values::small_integers;
  std::uniform_int_distribution<int> integer{small ? -3 : -128, small ? 3 : 127};
  pool.encoded.resize(detail::bytes_of(type, kPeriod));
  for (std::int64_t i = 0; i < kPeriod; ++i) {
    double number =
        small || detail::info(type).integer() ? integer(random) : round_to(type, normal(random));
    if (type == Type::f16 && std::abs(number) < 0x1p-14) number = 0;  // gfx90a flushes subnormals.
    encode(type, number, &pool.encoded[detail::bytes_of(type, i)]);
    pool.numbers.push_back(as_multiplied(type, number));
  }
  return pool;
}

}  // namespace heddle::harness
