#pragma once

#include "kernels/abi/base.hpp"
#include "kernels/abi/scales.hpp"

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

/// Reduces each row of some matrices to one value, or one for each of its parts.
struct FoldArguments {
  Tensor from;
  Tensor to;  // For each group, a column for each part.
  i64 columns;
  u32 rows;
  u32 groups;
  u32 members;       // Matrices in each group.
  u32 parts;         // Of each row, which different blocks take.
  u32 slices;        // Of each part: a power of two.
  bool beside_gemm;  // It reads nothing that the call writes, so it need not wait for the GEMM.
  bool lets_next_start;
  Table scales;  // Of A or B, if the kernel is for those.
};

}  // namespace heddle::abi
