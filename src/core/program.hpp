#pragma once

#include <array>
#include <boost/container/static_vector.hpp>
#include <cstdint>
#include <string>
#include <string_view>

#include "kernels/abi/operations.hpp"

namespace heddle::detail {

// What a user's epilogue may have.
inline constexpr std::size_t kMaxTerms = 64;
inline constexpr std::size_t kMaxTensors = 8;  // Each way.
// Alpha, beta, C, and the scales of A and of B's two halves come on top of that.
inline constexpr std::size_t kMaxNodes = kMaxTerms + 13;
inline constexpr std::size_t kMaxScalars = kMaxTerms + 2;
inline constexpr std::size_t kMaxInputs = kMaxTensors + 4;

template <class T, std::size_t Most>
using Few = boost::container::static_vector<T, Most>;

enum class Op : std::uint8_t {
  sum,  // Of the half of B in its slot.
  scalar,
  load,
  guarded_load,  // Where its operand is 0, nothing is read.
#define HEDDLE_X(name, ...) name,
  HEDDLE_OPERATIONS(HEDDLE_X)
#undef HEDDLE_X
};

struct OpInfo {
  std::string_view name;  // Also an operation's name in device code.
  std::size_t operands;
  bool for_integers;
  int instructions;
};

inline constexpr auto kOps = std::to_array<OpInfo>({{"sum", 0, true, 0},
                                                    {"scalar", 0, true, 0},
                                                    {"load", 0, true, 4},
                                                    {"guarded_load", 1, true, 4},
#define HEDDLE_X(name, ...) {#name, __VA_ARGS__},
                                                    HEDDLE_OPERATIONS(HEDDLE_X)
#undef HEDDLE_X
});

constexpr const OpInfo& info(Op op) { return kOps[static_cast<std::size_t>(op)]; }

struct Node {
  Op op = Op::sum;
  std::array<std::uint8_t, 3> operands{};  // Earlier nodes.
  std::uint8_t slot = 0;                   // Among the halves, the scalars or the inputs.
  bool operator==(const Node&) const = default;
};

/// What becomes of a value.
enum class Sink : std::uint8_t { store, row_sums, column_sums, largest, sums_of_a, sums_of_b };

constexpr bool joins_rows(Sink sink) { return sink == Sink::column_sums || sink == Sink::largest; }
constexpr bool joins_columns(Sink sink) { return sink == Sink::row_sums || sink == Sink::largest; }
constexpr bool reduces_d(Sink sink) { return joins_rows(sink) || joins_columns(sink); }
constexpr bool sums_operand(Sink sink) {
  return sink == Sink::sums_of_a || sink == Sink::sums_of_b;
}

/// How one of the further outputs is made.
struct Effect {
  Sink sink = Sink::store;
  std::uint8_t node = 0;  // The sums of an operand have none.
  bool operator==(const Effect&) const = default;
};

/// An epilogue, as a flat array in which each node uses earlier ones. It holds no pointer or value,
/// so changing those never needs another kernel. It starts with alpha * sum, plus beta * C if there
/// is a C. Scales that do not vary along k are inputs, which alpha is multiplied by.
struct Program {
  static constexpr std::uint8_t kAlpha = 0, kBeta = 1;  // Scalar slots.
  static constexpr std::uint8_t kC = 0;                 // Its input's slot.
  static constexpr std::uint8_t kAlphaNode = 1;

  Few<Node, kMaxNodes> nodes;
  Few<Effect, kMaxTensors> effects;
  std::uint8_t d = 0;       // Its node.
  std::uint8_t halves = 1;  // Of B. A gate has two, each as wide as D.
  std::uint8_t scalars = 2;
  bool has_c = false;

  /// The inputs of so many scales follow C's.
  explicit Program(bool has_c = false, std::uint8_t scales = 0);

  std::uint8_t push(Node node);
  /// A node times an input, which is not read if alpha is 0.
  std::uint8_t push_scaled(std::uint8_t node, std::uint8_t slot);
  [[nodiscard]] std::size_t linear_nodes() const { return has_c ? 7 : 3; }
  /// Whether it has only alpha, beta and C.
  [[nodiscard]] bool is_linear() const { return effects.empty() && nodes.size() == linear_nodes(); }
  /// Whether the GEMM kernel has no more to do than alpha * sum.
  [[nodiscard]] bool only_scales() const { return !has_c && instructions() == 0 && halves == 1; }
  [[nodiscard]] bool has(Sink sink) const;
  [[nodiscard]] bool reduces() const;
  /// Roughly how many a GPU spends on each element, beyond those of a linear one.
  [[nodiscard]] int instructions() const;
  bool operator==(const Program&) const = default;
};

/// The same epilogue, for the transpose of D.
Program transposed(Program program);

/// Its nodes and effects. It is part of the keys of stored tuning results.
std::string text(const Program& program);

}  // namespace heddle::detail
