#pragma once

// Reads Python's values. nanobind's own errors would not name the argument.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <initializer_list>

#include "core/error.hpp"

namespace heddle::python {

namespace nb = nanobind;
using detail::refuse;

template <class... Values>
[[noreturn]] void refuse_type(fmt::format_string<Values...> format, Values&&... values) {
  throw nb::type_error(fmt::format(format, std::forward<Values>(values)...).c_str());
}

inline std::string class_of(nb::handle value) { return nb::inst_name(value).c_str(); }

/// Looking for an attribute that is not there is slow.
inline bool is_array(nb::handle value) {
  const bool is_number = nb::isinstance<nb::int_>(value) || nb::isinstance<nb::float_>(value);
  return !is_number && nb::hasattr(value, "__dlpack__");
}

/// An array is never taken for a number, since that would wait for its device.
template <class T>
T as(nb::handle value, std::string_view name) {
  T result{};
  if (!is_array(value) && nb::try_cast(value, result)) return result;
  constexpr bool kIsFlag = std::is_same_v<T, bool>;
  if constexpr (std::is_integral_v<T> && !kIsFlag) {
    if (nb::isinstance<nb::int_>(value))
      refuse("{} is {}, which is out of range", name, nb::repr(value).c_str());
  }
  refuse_type("{} is of type {}, but must be {}", name, class_of(value),
              kIsFlag                       ? "True or False"
              : std::is_integral_v<T>       ? "an int"
              : std::is_floating_point_v<T> ? "a number"
                                            : "a str");
}

/// `words` are in the order of the enumerators.
template <class Enumeration>
Enumeration one_of(std::initializer_list<std::string_view> words, nb::handle value,
                   std::string_view name) {
  const auto word = as<std::string_view>(value, name);
  const auto* const found = std::ranges::find(words, word);
  if (found == words.end())
    refuse("{} is '{}', but must be one of {}", name, word, fmt::join(words, ", "));
  return static_cast<Enumeration>(found - words.begin());
}

}  // namespace heddle::python
