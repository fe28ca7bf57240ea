#pragma once

#include "kernels/abi/base.hpp"
#include "kernels/abi/schedule.hpp"

namespace heddle::abi {

inline constexpr u32 kRepackThreads = 256;

/// 64 rows of 256 bytes.
constexpr TileShape repack_tile(u32 element_bytes) { return {64, 256 / element_bytes, 1, 1}; }

/// Copies matrices of any strides into rows that start on 16-byte boundaries.
struct RepackArguments {
  Tensor from;
  Tensor to;
  Schedule schedule;
};

}  // namespace heddle::abi
