#pragma once

#include <cstdint>

#include "harness/operands.hpp"
#include "harness/row.hpp"

namespace heddle::harness {

/// What one pass after a plain GEMM must read and write, to apply the row's epilogue.
std::int64_t bytes_of_pass(const Row& row);

/// A plain GEMM, and a copy that stands in for that pass: it moves as many bytes, and computes
/// nothing. The copy starts on what the pass would read first. It ends on the next set's product,
/// so that it dirties no more of the cache than a pass in place would.
class GemmAndPass {
 public:
  /// `operands` are the row's, with that many sets. They are only read.
  GemmAndPass(const Row& row, Operands& operands, int sets);

  void run(const GemmOptions& options, int set);
  /// Where the GEMM writes.
  View product(int set);

 private:
  Operands& operands_;
  Layout product_;
  bool reads_a_;
  std::int64_t copied_;  // In bytes, as is the pitch.
  std::int64_t pitch_;   // From one product to the next.
  int products_;
  Workspace memory_;
};

}  // namespace heddle::harness
