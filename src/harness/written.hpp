#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <utility>

#include "harness/buffer.hpp"
#include "harness/interval.hpp"

namespace heddle::harness {

/// One set of an output, as the device holds it now. Each check gives its fault, or nothing.
class Written {
 public:
  Written(std::string name, const Buffer& buffer, int set)
      : name_(std::move(name)), layout_(buffer.layout()), snapshot_(buffer, set) {}

  [[nodiscard]] Shape shape() const { return layout_.shape; }
  double at(std::int64_t batch, std::int64_t row, std::int64_t column) {
    return snapshot_.at(batch, row, column);
  }

  std::string check_outside() {
    const auto offset = snapshot_.stray_write();
    if (!offset) return {};
    return fmt::format("memory outside {} was written, {} elements from its first", name_, *offset);
  }

  std::string check(std::int64_t batch, std::int64_t row, std::int64_t column, Interval expected) {
    const double found = at(batch, row, column);
    if (expected.admits(found, layout_.type)) return {};
    return fmt::format("{}({}, {}) of matrix {} is {}, and should be {}", name_, row, column, batch,
                       found, expected.middle());
  }

 private:
  std::string name_;
  Layout layout_;
  Buffer::Snapshot snapshot_;
};

}  // namespace heddle::harness
