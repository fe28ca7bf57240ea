#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "harness/row_list.hpp"

namespace heddle::harness {

/// Counts the GEMM calls in a log of any length, whose every line may be in any of the formats, or
/// in none. Its memory grows only with the number of distinct calls.
class CallLog {
 public:
  /// `source` starts each error and notice.
  explicit CallLog(std::string_view source) : source_(source) {}

  /// The next bytes, which may end anywhere. Refuses a malformed call.
  void read(std::string_view bytes);
  /// Gives a notice if the log may have been cut short in its last call, and else an empty text.
  [[nodiscard]] std::string finish();
  [[nodiscard]] const std::vector<Row>& rows() const { return list_.rows(); }

 private:
  void read_part(std::string_view part);
  void end_line();

  std::string source_;
  std::int64_t number_ = 1;
  std::string line_;  // So far.
  RowList list_;
  /// The place in the list of each call's text that was seen lately.
  std::unordered_map<std::string, std::size_t> seen_;
  std::size_t seen_bytes_ = 0;
};

}  // namespace heddle::harness
