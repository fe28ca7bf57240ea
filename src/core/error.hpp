#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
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
