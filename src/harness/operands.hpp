#pragma once

#include <optional>
#include <vector>

#include "harness/buffer.hpp"
#include "harness/case.hpp"
#include "heddle/gemm.hpp"

namespace heddle::harness {

/// A case's data on a stream's device: the inputs filled, and D ready to be written.
class Operands {
 public:
  /// Of one set. Refuses a case that spans more than any memory.
  static std::int64_t bytes_for(const Case& problem);
  /// Of those, what a call touches.
  static std::int64_t bytes_used_by(const Case& problem);
  /// Throws if that many sets do not fit in the device's memory.
  static void check_fits(const Case& problem, Device device, int sets);
  static void check_fits(double bytes, Device device, int sets);

  Operands(const Case& problem, Stream& stream, int sets = 1);

  /// Poisons the outputs, but fills D again if it is read too.
  void reset_output();
  /// `options`, with all that the case adds to A, B and D.
  GemmOptions complete(GemmOptions options, int set = 0);
  /// A or B, as a call takes it.
  ConstView factor(GemmOperand operand, int set = 0);
  void multiply(const GemmOptions& options = {}, int set = 0);
  Plan prepare(const GemmOptions& options = {});
  std::vector<Config> candidates(const GemmOptions& options = {});

  Case problem;
  Stream& stream;
  Buffer a;
  Buffer b;
  Buffer d;
  std::optional<Buffer> c;
  std::optional<Buffer> scale_a;
  std::optional<Buffer> scale_b;
  std::optional<Buffer> zero_points;
  std::vector<PackedWeights> packed;  // For each set.
  std::vector<Buffer> in;             // The epilogue's.
  std::vector<Buffer> out;
  Workspace ends;  // Of the groups, for all sets.

 private:
  /// For one of `problem`'s own layouts.
  Buffer& buffer_for(const Layout& layout);
};

}  // namespace heddle::harness
