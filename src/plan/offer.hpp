#pragma once

#include <set>
#include <string>
#include <vector>

namespace heddle::detail {

/// What one family of kernels can do for a request.
template <class Choice>
struct Offer {
  std::vector<Choice> choices;    // The cheapest first.
  std::set<std::string> reasons;  // Why others cannot run it.

  static Offer none(std::string reason) { return {{}, {std::move(reason)}}; }
};

}  // namespace heddle::detail
