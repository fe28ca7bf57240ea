#pragma once

// Faults that an emulated GPU must catch.

#include <fmt/format.h>

#include "tests/support.hpp"

namespace heddle::test {

/// A command in a process of its own, whose kernels have `fault` in place of `text`.
inline Outcome run_with_fault(std::string_view arguments, std::string_view text,
                              std::string_view fault,
                              std::string_view command = "gemm --warm --repeat 1") {
  const TemporaryFolder cache;
  return run_heddle(fmt::format("{} {}", command, arguments),
                    fmt::format("HEDDLE_CACHE_DIR='{}' EMULATOR_REPLACES='{}' EMULATOR_WITH='{}'",
                                cache.path.string(), text, fault));
}

inline void expect_caught(std::string_view arguments, std::string_view text, std::string_view fault,
                          std::string_view symptom) {
  const Outcome outcome = run_with_fault(arguments, text, fault);
  EXPECT_EQ(outcome.status, 1) << text;
  EXPECT_THAT(outcome.out + outcome.errors, testing::HasSubstr(symptom)) << text;
}

}  // namespace heddle::test
