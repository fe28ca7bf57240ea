#pragma once

// Test data, with conversions that share nothing with the kernels' own.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "heddle/type.hpp"

namespace heddle::harness {

/// The nearest value of `type`; a tie goes to the even one. Whole numbers wrap into an integer
/// type, and FP8 saturates.
double round_to(Type type, double value);
/// A stored value as it enters a product, which only for tf32 is another.
double as_multiplied(Type type, double value);
double decode(Type type, const std::byte* element);
void encode(Type type, double value, std::byte* element);

enum class Values {
  normal,          // For integer types, uniform over their range, up to that of i8.
  small_integers,  // So small that their sums are exact.
};

/// Random numbers that repeat with a prime period, which no tile or stride shares. A buffer of any
/// size is filled from them on its device, and the host knows its contents without a copy.
struct Pool {
  static constexpr std::int64_t kPeriod = 262139;

  /// Operands with different `role`s are independent.
  static const Pool& of(Type type, Values values, char role);

  std::vector<double> numbers;     // As multiplied.
  std::vector<std::byte> encoded;  // Of 4 bits, two periods, with the low nibble first.
};

}  // namespace heddle::harness
