#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "core/knobs.hpp"
#include "kernels/abi/base.hpp"

namespace heddle::detail {

/// m, n and k.
using Extents = std::tuple<abi::u32, abi::u32, abi::u32>;

inline std::vector<abi::u32> pinned_or(std::int32_t pin, std::vector<abi::u32> choices) {
  return pin != 0 ? std::vector{static_cast<abi::u32>(pin)} : std::move(choices);
}

inline bool allows_instruction(const Knobs& pins, const Extents& instruction) {
  return pins.instruction_m == 0 ||
         instruction == Extents{pins.instruction_m, pins.instruction_n, pins.instruction_k};
}

}  // namespace heddle::detail
