#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace heddle::detail {

enum class Op : std::uint8_t { sum, scalar, load, add, multiply };

/// Each operation as device code: {x} and {y} are earlier nodes, {slot} is the index of a scalar or
/// a tensor, and {type} is its type.
inline constexpr std::array<std::string_view, 5> kOpCode{
    "sum",
    "arguments.scalars[{slot}].{type}",
    "guarded_load<{type}>(arguments.tensors[{slot}], at, {x})",
    "{x} + {y}",
    "{x} * {y}",
};

struct Node {
  Op op = Op::sum;
  std::uint8_t x = 0;  // For a load, its guard: where that is 0, nothing is read.
  std::uint8_t y = 0;
  std::uint8_t slot = 0;
  bool operator==(const Node&) const = default;
};

/// An epilogue, as a flat array in which each node uses earlier ones, and the last is D. It holds
/// no pointer or value, so changing those never needs another kernel.
class Expr {
 public:
  static constexpr int kMaxNodes = 7;
  static constexpr std::uint8_t kAlpha = 0, kBeta = 1;  // Scalar slots.
  static constexpr std::uint8_t kC = 0;                 // Tensor slot.

  /// alpha * sum, plus beta * C if there is a C.
  static constexpr Expr linear(bool has_c) {
    Expr expr;
    const auto sum = expr.push({.op = Op::sum});
    const auto alpha = expr.push({.op = Op::scalar, .slot = kAlpha});
    const auto product = expr.push({.op = Op::multiply, .x = alpha, .y = sum});
    if (!has_c) return expr;
    const auto beta = expr.push({.op = Op::scalar, .slot = kBeta});
    const auto c = expr.push({.op = Op::load, .x = beta, .slot = kC});
    const auto addend = expr.push({.op = Op::multiply, .x = beta, .y = c});
    expr.push({.op = Op::add, .x = product, .y = addend});
    return expr;
  }

  [[nodiscard]] constexpr std::span<const Node> nodes() const { return {nodes_.data(), size_}; }
  [[nodiscard]] constexpr bool reads_tensors() const {
    return std::ranges::count(nodes(), Op::load, &Node::op) > 0;
  }
  bool operator==(const Expr&) const = default;

 private:
  constexpr std::uint8_t push(Node node) {
    nodes_.at(size_) = node;
    return static_cast<std::uint8_t>(size_++);
  }

  std::array<Node, kMaxNodes> nodes_{};
  std::uint32_t size_ = 0;
};

}  // namespace heddle::detail
