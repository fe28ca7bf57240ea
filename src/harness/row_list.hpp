#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "harness/row.hpp"

namespace heddle::harness {

/// Rows in the order of their first appearance. Those that differ only in their counts are one.
class RowList {
 public:
  /// Gives the row's place. A row with no count is a suite's, and always gets a new one.
  std::size_t add(const Row& row);
  void add_calls(std::size_t place, std::int64_t count);
  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }

 private:
  std::vector<Row> rows_;
  std::map<Row, std::size_t> places_;  // By the row with a count of 0.
  std::int64_t calls_ = 0;
};

}  // namespace heddle::harness
