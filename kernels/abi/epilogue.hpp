#pragma once

#include "kernels/abi/base.hpp"

namespace heddle::abi {

/// In the type that the epilogue computes in.
union Scalar {
  double f64;
  float f32;
  u32 i32;
};

/// The block of D, in the user's coordinates, over which a reduction makes one partial result.
struct Granule {
  u32 rows;
  u32 columns;
};

inline constexpr u32 kFoldThreads = 512;

/// Reduces each row of some matrices to one value.
struct FoldArguments {
  Tensor from;
  Tensor to;  // A column for each group.
  u32 rows;
  u32 groups;
  u32 members;  // Matrices in each group.
  u32 slices;   // Of each row: a power of two.
  i64 columns;
};

}  // namespace heddle::abi
