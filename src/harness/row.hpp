#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "harness/case.hpp"

namespace heddle::harness {

/// A problem as a suite's row or the command line gives it.
struct Row {
  std::string name;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t batch = 1;
  Type input = Type::bf16;
  std::optional<Type> input_b;
  std::optional<Type> output;  // By default the input's or, if D cannot have that, its sums'.
  std::string layout = "rcr";
  std::string epilogue = "none";
  std::optional<std::int64_t> lda;
  std::optional<std::int64_t> ldb;
  std::optional<std::int64_t> ldd;
  std::optional<std::int64_t> count;  // Of calls, in a log.
  double alpha = 1;
  double beta = 0;

  /// Sets the field of a column from text, in any letter case. False if there is no such column.
  bool set(std::string_view column, std::string_view text);

  [[nodiscard]] std::string title() const;
  [[nodiscard]] Type output_type() const;
  [[nodiscard]] Case to_case() const;
  [[nodiscard]] double flops() const;
  /// Each operand once.
  [[nodiscard]] double bytes() const;
};

}  // namespace heddle::harness
