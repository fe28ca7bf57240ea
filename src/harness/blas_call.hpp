#pragma once

// What the formats of logs share: a call in BLAS's terms, and the way from there to Heddle's.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/field.hpp"
#include "harness/row.hpp"

namespace heddle::harness {

struct BlasMatrix {
  std::string type;  // Heddle's name for it.
  /// Of the matrix as it enters the product: 'c' is BLAS's own order, and 'r' a transposed one.
  char order = 'c';
  std::optional<std::int64_t> leading;  // By default packed.
  std::optional<std::int64_t> stride;   // By default end to end.
};

/// D[m, n] = A[m, k] B[k, n], where A and B are already transposed as the call says.
struct BlasCall {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t batch = 1;
  BlasMatrix a;
  BlasMatrix b;
  BlasMatrix d;
  bool reads_c = false;
  bool allows_tf32 = false;
  std::vector<std::string> epilogue;           // Its parts.
  std::map<std::string, std::string> lacking;  // Besides types and the epilogue.

  /// With a row-major D, and in one form, so that equal calls give equal rows. Its count is 1.
  [[nodiscard]] Row to_row() const;
};

/// The named values on a line. They point into it.
struct NamedValues {
  std::map<std::string_view, std::string_view> by_name;

  /// The first of these names that the line has.
  [[nodiscard]] std::optional<Field> find(std::initializer_list<std::string_view> names) const;
  /// The same, but it refuses a line that has none.
  [[nodiscard]] Field at(std::initializer_list<std::string_view> names) const;
  /// In lower case; empty if the line has none.
  [[nodiscard]] std::string word(std::initializer_list<std::string_view> names) const;
};

inline constexpr std::size_t kNone = std::string_view::npos;

/// The pieces of `text` between runs of separators.
std::vector<std::string_view> pieces(std::string_view text, std::string_view separators);
/// The order of a column-major matrix that is used under N, T or C, or OP_N and so on.
char order_under(const Field& transpose);
/// Whether a number is other than 0.
bool is_nonzero(const Field& number);

/// One library's way to write a call.
struct LogFormat {
  /// The part of a line that describes a call, without its addresses; empty for any other line.
  /// Every line of a log goes through this, so it does little more than search.
  std::string (*extract)(std::string_view line);
  /// Refuses a malformed call.
  BlasCall (*parse)(std::string_view call);
};

extern const LogFormat kLtTrace;    // cuBLASLt's and hipBLASLt's.
extern const LogFormat kBenchLine;  // hipblaslt-bench's and rocblas-bench's.
extern const LogFormat kTunableOp;

}  // namespace heddle::harness
