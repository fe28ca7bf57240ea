#pragma once

#include "harness/dice.hpp"

namespace heddle::harness {

/// Where a gate's second weights are: in the right half of B, or in a matrix like B.
enum class Gate { none, halves, two };

/// A random expression, with random tensors and results.
Fusion random_epilogue(Dice& dice, const Case& problem, Gate gate);

}  // namespace heddle::harness
