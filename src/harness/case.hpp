#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "harness/numbers.hpp"
#include "heddle/view.hpp"

namespace heddle::harness {

/// How an operand lies in memory.
struct Layout {
  Type type = Type::bf16;
  Shape shape{};
  Strides strides{};
  std::int64_t offset = 0;  // In elements, from a well-aligned address.

  /// Matrices end to end, row-major for order 'r' and column-major for 'c'.
  static Layout stacked(Type type, Shape shape, char order,
                        std::optional<std::int64_t> leading = {});
  [[nodiscard]] View view(void* data, Device device) const {
    return {data, type, shape, strides, device};
  }
};

/// A problem and its data, for a test or a benchmark.
struct Case {
  Layout a;
  Layout b;
  Layout d;
  std::optional<Layout> c{};
  bool c_is_d = false;
  double alpha = 1;
  double beta = 0;
  Values values = Values::normal;
};

/// Enough to build the case again.
std::string text(const Case& problem);

}  // namespace heddle::harness
