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

/// An IEEE 754 binary format.
struct Format {
  explicit Format(Type type)
      : fraction_bits(detail::info(type).precision - 1),
        sign_bit(bits(type) - 1),
        bias((1 << (sign_bit - fraction_bits - 1)) - 1) {}

  /// The exponent of the last place of `value`.
  [[nodiscard]] int quantum(double value) const {
    return std::max(std::ilogb(value), 1 - bias) - fraction_bits;
  }
  [[nodiscard]] double round(double value) const {
    if (value == 0 || !std::isfinite(value)) return value;
    const int last = quantum(value);
    const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -last)), last);
    return std::ilogb(rounded) > bias ? std::copysign(HUGE_VAL, value) : rounded;
  }
  [[nodiscard]] std::uint64_t infinity() const {
    return (std::uint64_t{2} * bias + 1) << fraction_bits;
  }

  int fraction_bits;
  int sign_bit;
  int bias;
};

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
  const double sign = (word >> format.sign_bit) != 0 ? -1 : 1;
  word &= ~(std::uint64_t{1} << format.sign_bit);
  if (word >= format.infinity()) return word == format.infinity() ? sign * HUGE_VAL : NAN;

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
  std::uint64_t word = format.infinity() + static_cast<std::uint64_t>(std::isnan(value));
  if (std::isfinite(magnitude)) {
    const int quantum = format.quantum(magnitude);
    const int field = quantum + format.fraction_bits + format.bias;
    word = (static_cast<std::uint64_t>(field - 1) << format.fraction_bits) +
           static_cast<std::uint64_t>(std::ldexp(magnitude, -quantum));
  }
  word |= static_cast<std::uint64_t>(std::signbit(value)) << format.sign_bit;
  std::memcpy(element, &word, detail::bytes_of(type));
}

const Pool& Pool::of(Type type, Values values, char role) {
  static std::mutex mutex;
  static std::map<std::tuple<Type, Values, char>, Pool> pools;
  const std::scoped_lock lock{mutex};
  Pool& pool = pools[{type, values, role}];
  if (!pool.numbers.empty()) return pool;

  std::mt19937 random(role);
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
