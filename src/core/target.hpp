#pragma once

#include <cstdint>
#include <string>

namespace heddle::detail {

/// What planning and timing need to know of a device. Plain data, so that tests can plan for and
/// compile for a device that is not there.
struct Target {
  std::string model;
  std::string architecture;   // As the compiler names it: "sm_90a". Or "x86_64", "aarch64".
  int processors = 0;         // SMs, or CPU threads.
  std::int64_t l2_bytes = 0;  // Of all processors together.
  std::int64_t memory_bytes = 0;
  double peak_flops = 0;  // For 16-bit inputs at the highest clock; 0 if unknown.

  bool operator==(const Target&) const = default;
};

}  // namespace heddle::detail
