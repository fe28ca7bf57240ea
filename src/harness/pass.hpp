#pragma once

#include <cstdint>

#include "harness/operands.hpp"
#include "harness/row.hpp"

namespace heddle::harness {

/// The bytes that one pass after a plain GEMM needs, to apply a row's epilogue.
struct Traffic {
  std::int64_t moved;    // Read plus written.
  std::int64_t touched;  // Those that it updates in place count once.
};
Traffic traffic_of_pass(const Row& row);

/// A plain GEMM, and a stand-in for that pass which computes nothing. It starts on what the pass
/// would read first, to get the same hits in the cache.
///
/// On a GPU it is a copy that moves as many bytes. That lands on the next set's product, and so
/// dirties no more of the cache than a pass in place. A CPU fetches what it overwrites, which makes
/// a copy slower than such a pass, so there it only reads as many bytes as the pass touches.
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
  std::int64_t read_;   // In bytes, as is the pitch.
  std::int64_t pitch_;  // From one product to the next.
  int products_;
  Workspace memory_;
};

}  // namespace heddle::harness
