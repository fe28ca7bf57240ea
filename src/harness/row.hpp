#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "harness/case.hpp"

namespace heddle::harness {

/// A problem as a suite's row, a log's line or the command line gives it.
struct Row {
  std::string name;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t batch = 1;
  std::int64_t groups = 0;  // They share out m, or else k.
  std::string groups_of = "rows";
  Type input = Type::bf16;
  std::optional<Type> input_b;
  std::optional<Type> output;  // By default the input's or, if D cannot have that, its sums'.
  std::string layout = "rcr";
  std::string epilogue = "none";  // With a gate, n is the width of B, and D has half of it.
  std::string scales;             // Empty, or scale_tensor, scale_row or scale_block.
  std::string weights = "none";   // Or packed, or sparse, which is packed too, as 4 bits are.
  std::optional<std::int64_t> group_size;  // Of the scales of packed weights, along k. 0 for none.
  std::optional<std::int64_t> lda;
  std::optional<std::int64_t> ldb;
  std::optional<std::int64_t> ldd;
  std::optional<std::int64_t> stride_a;  // From one matrix to the next; by default end to end.
  std::optional<std::int64_t> stride_b;
  std::optional<std::int64_t> stride_d;
  std::optional<std::int64_t> count;  // Of calls, in a log.
  double alpha = 1;
  double beta = 0;
  /// What the row asks for and this version does not have, by column: such as an input of e2m1.
  std::map<std::string, std::string> lacking;

  /// Sets the field of a column from text, in any letter case. False if there is no such column.
  bool set(std::string_view column, std::string_view text);
  /// Sets input, input_b or output from Heddle's name for a type, which this version may lack.
  void set_type(const std::string& column, const std::string& type);
  /// Likewise. The name of the scales may come first.
  void set_epilogue(const std::string& text);

  [[nodiscard]] std::string title() const;
  [[nodiscard]] Type output_type() const;
  // As the row gives them, even where this version lacks them.
  [[nodiscard]] std::string input_name() const;
  [[nodiscard]] std::string output_name() const;
  [[nodiscard]] std::string epilogue_name() const;

  [[nodiscard]] bool has_epilogue() const { return epilogue != "none"; }
  [[nodiscard]] bool packs() const {
    return weights != "none" || bits(input_b.value_or(input)) == 4;
  }
  /// The plain GEMM that the epilogue starts from.
  [[nodiscard]] Row without_epilogue() const;

  /// Refuses a leading dimension that the sizes do not allow.
  void check_layouts() const;
  /// Does that too, and fails as unsupported if anything is lacking.
  [[nodiscard]] Case to_case() const;
  [[nodiscard]] double flops() const;
  /// Each operand, and each tensor of the epilogue, once.
  [[nodiscard]] double bytes() const;

  auto operator<=>(const Row&) const = default;
};

}  // namespace heddle::harness
