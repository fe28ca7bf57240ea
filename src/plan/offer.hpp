#pragma once

#include <set>
#include <string_view>
#include <vector>

#include "kernels/abi/schedule.hpp"
#include "plan/deal.hpp"

namespace heddle::detail {

/// What a choice of either kernel has, besides the kernel's own configuration.
struct Choice {
  Deal deal;
  abi::TileOrder order{};
  abi::Rotation rotation{};  // Of that order, if there are signals.
  bool persistent = true;
  std::int32_t grid = 0;
  double cycles = 0;  // By the cost model.

  /// The knobs that these stand for.
  [[nodiscard]] Knobs common_knobs() const {
    return {.split = static_cast<std::int32_t>(deal.cut.split),
            .parts = deal.cut.parts,
            .band = static_cast<std::int32_t>(order.band),
            .bands_of = order.bands_of_rows ? Axis::rows : Axis::columns,
            .persistent = persistent ? Answer::yes : Answer::no,
            .grid = grid};
  }
};

/// What one family of kernels can do for a request.
template <class KernelChoice>
struct Offer {
  std::vector<KernelChoice> choices;
  std::set<std::string_view> reasons;  // Why others cannot run it.

  /// True if there is no reason against something. Otherwise it is kept.
  bool allows(std::string_view reason) {
    if (!reason.empty()) reasons.insert(reason);
    return reason.empty();
  }
};

}  // namespace heddle::detail
