#pragma once

#include <utility>

#include "core/term.hpp"

namespace heddle::detail {

/// Flattens the user's epilogue into a program, and lists what fills its slots. It refuses one that
/// is too large or contradicts itself, and knows nothing of shapes. It points into the epilogue.
class Lowering {
 public:
  Lowering(const Epilogue& epilogue, bool has_c);

  Program program;
  Few<double, kMaxTerms> constants;      // The scalars after alpha and beta.
  Few<const Term*, kMaxTensors> inputs;  // Those after C.
  Few<const View*, kMaxTensors> outputs;
  const Term* up = nullptr;  // A gate's second sum.

 private:
  std::uint8_t node_of(const Term& term);
  std::uint8_t node_of_sum(const Term& term);
  void count_term();

  Few<std::pair<const Term*, std::uint8_t>, kMaxTerms> known_;
  std::size_t terms_ = 0;
  std::uint8_t acc_ = program.d;
  bool uses_acc_ = false;
  std::uint8_t up_node_ = 0;
};

}  // namespace heddle::detail
