#pragma once

#include "kernels/abi/base.hpp"

namespace heddle::abi {

inline constexpr int kRepackThreads = 256;
/// Elements in the 16 bytes that a thread writes at a time.
inline constexpr int kRepackVector = 8;

/// Copies 16-bit matrices of any strides into rows that start on 16-byte boundaries.
struct RepackArguments {
  Tensor from;
  Tensor to;
  u32 rows;
  u32 columns;
  u32 batch;
};

}  // namespace heddle::abi
