#pragma once

#include "kernels/abi/base.hpp"
#include "kernels/abi/divisor.hpp"
#include "kernels/abi/groups.hpp"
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

/// Which columns of a fold's source belong to each group of a grouped GEMM: its k, or its rows of
/// partial results. Those lie `spacing` apart, since a group may start and end within a granule.
struct FoldRanges {
  u32 granule_rows = 0;  // 0 if each matrix is folded whole.
  u32 spacing = 0;
  u32 width = 1;  // In columns, of each row of partial results.

  /// Gives each of so many matrices from `first` on, with its first column and its end.
  constexpr void for_each(const GroupEnds& ends, u32 first, u32 count, auto visit) const {
    const auto place = [&](u32 line, u32 group) {
      return (i64{line} / granule_rows + i64{spacing} * group) * width;
    };
    ends.for_each([&](Segment it) {
      if (!it.blank && it.group - first < count)
        visit(it.group, place(it.begin, it.group), place(it.begin + it.size, it.group + 1));
    });
  }
};

/// Reduces each row of some matrices to one value, or one for each of its parts.
struct FoldArguments {
  Tensor from;
  Tensor to;  // For each group, a column for each part.
  i64 columns;
  u32 rows;
  u32 groups;
  u32 members;      // Matrices in each group.
  u32 parts;        // Of each row, which different blocks take.
  Divisor slices;   // Of each part: a power of two.
  Divisor abreast;  // The rows of a band, which a block takes together.
  u32 bands;
  bool beside_gemm;  // It reads nothing that the call writes, so it need not wait for the GEMM.
  bool lets_next_start;
  Table scales;  // Of A or B, if the kernel is for those.
  FoldRanges ranges;
  GroupEnds ends;
};

}  // namespace heddle::abi
