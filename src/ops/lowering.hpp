#pragma once

#include <utility>

#include "core/term.hpp"
#include "kernels/abi/scales.hpp"

namespace heddle::detail {

/// Flattens the user's epilogue into a program, and lists what fills its slots. It refuses one that
/// is too large or contradicts itself, and knows nothing of shapes. It points into the epilogue.
class Lowering {
 public:
  Lowering(const Epilogue& epilogue, bool has_c, abi::Scalings scaling);

  Program program;
  Few<double, kMaxTerms> constants;  // The scalars after alpha and beta.
  /// Those after C and the scales of A and B. A gate's second sum stands for its scales.
  Few<const Term*, kMaxTensors + 1> inputs;
  Few<const View*, kMaxTensors> outputs;
  const Term* up = nullptr;  // A gate's second sum.

 private:
  std::uint8_t node_of(const Term& term);
  std::uint8_t node_of_sum(const Term& term);
  std::uint8_t slot_for(const Term& input);
  void count_term();

  abi::Scalings scaling_;
  std::size_t loads_ = 0;
  Few<std::pair<const Term*, std::uint8_t>, kMaxTerms> known_;
  std::size_t terms_ = 0;
  std::uint8_t acc_ = program.d;
  bool uses_acc_ = false;
  std::uint8_t up_node_ = 0;
};

}  // namespace heddle::detail
