#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace heddle::detail {

/// Prints a line to standard error, for what the user must know although the call goes on.
template <class... Values>
void warn(fmt::format_string<Values...> format, Values&&... values) {
  const auto line = "heddle: " + fmt::format(format, std::forward<Values>(values)...) + "\n";
  std::fputs(line.c_str(), stderr);
}

/// The same, but only if HEDDLE_LOG is set. For cold paths only.
template <class... Values>
void log(fmt::format_string<Values...> format, Values&&... values) {
  const char* level = std::getenv("HEDDLE_LOG");
  if (level == nullptr || *level == '\0' || std::string_view{level} == "0") return;
  warn(format, std::forward<Values>(values)...);
}

}  // namespace heddle::detail
