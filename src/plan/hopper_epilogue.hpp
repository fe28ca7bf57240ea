#pragma once

// What an epilogue asks of the Hopper kernel's registers.

#include "core/problem.hpp"
#include "kernels/abi/hopper.hpp"

namespace heddle::detail {

/// Or else it is a vector or a scalar.
inline bool is_full(const Matrix& input) {
  return input.strides.row != 0 && input.strides.column != 0;
}

/// The epilogue's tensors of D's shape that move straight between memory and registers.
struct Unstaged {
  Unstaged(const Problem& problem, const abi::hopper::StagedTensors& staged);

  abi::u32 inputs = 0;
  abi::u32 outputs = 0;
  abi::u32 bytes = 0;  // For one element of each.
};

/// Whether a thread has room for its sums beside the epilogue, with the narrowest chunks at least.
bool sums_fit(abi::hopper::Config config, const Problem& problem);

/// Spends the registers that are left on wider chunks, and on deferring the stores.
void use_spare_registers(abi::hopper::Config& config, const Problem& problem);

}  // namespace heddle::detail
