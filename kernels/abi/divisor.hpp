#pragma once

#include "kernels/abi/base.hpp"

namespace heddle::abi {

/// Divides numbers below 2^31 with a multiplication. A division would cost a GPU hundreds of
/// cycles between two tiles.
class Divisor {
 public:
  Divisor() = default;
  explicit constexpr Divisor(u32 value) : value_(value), shift_(31) {
    while (u64{value} << 31 > u64{1} << shift_) ++shift_;
    factor_ = static_cast<u32>(ceil_div(u64{1} << shift_, value));
  }

  [[nodiscard]] constexpr u32 value() const { return value_; }
  [[nodiscard]] constexpr u32 quotient(u32 number) const {
    return static_cast<u32>(u64{number} * factor_ >> shift_);
  }
  [[nodiscard]] constexpr u32 remainder(u32 number) const {
    return number - quotient(number) * value_;
  }

 private:
  u32 value_;
  u32 shift_;
  u32 factor_;
};

}  // namespace heddle::abi
