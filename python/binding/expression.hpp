#pragma once

// Epilogues as Python builds them. The library's own hold views, which only a call's frame can
// make of an array.

#include <memory>
#include <vector>

#include "core/term.hpp"
#include "python/binding/arguments.hpp"

namespace heddle::python {

struct Node {
  detail::Op op = detail::Op::sum;
  std::vector<std::shared_ptr<const Node>> operands{};
  std::size_t depth = 1;
  double value = 0;  // Of a scalar.
  bool up = false;   // Whether a sum is a gate's second.
  bool is_bias = false;
  nb::object array{};   // What is loaded, or the second sum's own weights,
  nb::object scales{};  // and their scales.
};

struct Expression {
  std::shared_ptr<const Node> node;
};

struct Output {
  detail::Sink sink = detail::Sink::store;
  std::shared_ptr<const Node> value{};  // Null for the sums of an operand.
  nb::object target{};                  // Null for the result.
};

/// In the order of detail::Sink.
inline constexpr std::array kSinkNames{"store",     "row_sums", "column_sums", "largest_magnitude",
                                       "sums_of_a", "sums_of_b"};

/// What a call's three arguments of these names ask for. Each may be null.
std::vector<Output> outputs_of(nb::handle bias, nb::handle activation, nb::handle epilogue);

}  // namespace heddle::python
