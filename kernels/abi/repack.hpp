#pragma once

#include "kernels/abi/base.hpp"
#include "kernels/abi/schedule.hpp"

namespace heddle::abi {

inline constexpr u32 kRepackThreads = 256;
inline constexpr u32 kRepackLines = 4;  // Of 16 bytes, that each thread has under way.

/// Neighbouring threads take `rows` rows, and then go on along them, `across` in all. Where the
/// source's columns are contiguous, a warp can so read and write whole sectors.
struct RepackConfig {
  u32 element_bytes;
  u32 rows;
  u32 across;

  [[nodiscard]] constexpr TileShape tile() const {
    return {kRepackThreads / across * kRepackLines, across * 16 / element_bytes, 1, 1};
  }
};

/// Copies matrices of any strides into rows that start on 16-byte boundaries.
struct RepackArguments {
  Tensor from;
  const void* end;  // Of the memory that `from` spans.
  Tensor to;
  Schedule schedule;
};

}  // namespace heddle::abi
