#pragma once

#include <string>

#include "core/problem.hpp"
#include "kernels/abi/staged.hpp"

namespace heddle::detail {

/// The problem's expression, as the struct Epilogue that kernels/common/epilogue.cuh describes. Its
/// members are the scalars, the inputs and the outputs, in that order.
std::string epilogue_code(const Problem& problem, const abi::hopper::StagedTensors& staged = {});

}  // namespace heddle::detail
