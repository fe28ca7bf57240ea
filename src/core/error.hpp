#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "heddle/error.hpp"

namespace heddle::detail {

template <class... Values>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Values...> format, Values&&... values) {
  throw Error(code, fmt::format(format, std::forward<Values>(values)...));
}

/// For a call that is wrong as written.
template <class... Values>
[[noreturn]] void refuse(fmt::format_string<Values...> format, Values&&... values) {
  fail(ErrorCode::invalid_argument, format, std::forward<Values>(values)...);
}

/// Refuses a number that is not from `least` to `most`. The error starts with `what`.
inline void check_range(std::int64_t value, std::int64_t least, std::int64_t most,
                        std::string_view what) {
  if (value < least || value > most)
    refuse("{} is {}, but must be from {} to {}", what, value, least, most);
}

/// The message of the Error that `function` throws; empty if it throws none.
template <class Function>
std::string why_fails(const Function& function) {
  try {
    function();
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

/// For clean-up in destructors, which may run after the driver has shut down or in a forked child.
template <class Function>
void quietly(const Function& function) noexcept {
  try {
    function();
  } catch (...) {  // NOLINT(bugprone-empty-catch): nobody is left to tell.
  }
}

}  // namespace heddle::detail
