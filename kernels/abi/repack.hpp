#pragma once

#include "kernels/abi/base.hpp"

namespace heddle::abi {

inline constexpr u32 kRepackThreads = 256;
inline constexpr u32 kRepackVectorBytes = 16;  // What a thread writes at a time.

/// Copies matrices of any strides into rows that start on 16-byte boundaries.
struct RepackArguments {
  Tensor from;
  Tensor to;
  u32 rows;
  u32 columns;
  u32 batch;
};

}  // namespace heddle::abi
