#pragma once

// How device code spells the values that several kernels' sources have.

#include <string>
#include <utility>

#include "core/problem.hpp"
#include "kernels/abi/portable.hpp"

namespace heddle::detail {

std::string sharing_code(const abi::Sharing& sharing);
std::string grouping_code(abi::Grouping grouping);
/// The instruction's header and class.
std::pair<const char*, const char*> names_of(abi::portable::Instruction instruction);

std::string scaling_code(abi::Scalings scaling);
std::string packing_code(abi::PackedOperand packing);
std::string signalling_code(abi::Signalling signalling);

/// The parameters that a GEMM kernel has only if it has a use for them.
struct OptionalParameters {
  OptionalParameters(const Problem& problem, abi::Signalling signalling);

  std::string members;
  std::string pointers;  // To each of them, or else null, and each with a comma.
};

}  // namespace heddle::detail
