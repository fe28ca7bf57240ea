#pragma once

#include <utility>

#include "heddle/export.hpp"

namespace heddle::detail {

/// The library's way into the private side of its public classes.
struct Access {
  template <class T>
  static auto& state(T& object) {
    return object.state_;
  }
  template <class T, class... Arguments>
  static T make(Arguments&&... arguments) {
    return T(std::forward<Arguments>(arguments)...);
  }
};

}  // namespace heddle::detail
