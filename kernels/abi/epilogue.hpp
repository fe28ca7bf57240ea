#pragma once

#include "kernels/abi/base.hpp"

namespace heddle::abi {

inline constexpr int kMaxScalars = 2;
inline constexpr int kMaxTensors = 1;

/// In the type that the epilogue computes in.
union Scalar {
  double f64;
  float f32;
  u32 i32;
};

/// What an epilogue reads and writes. Its expression refers to scalars and tensors by index.
struct EpilogueArguments {
  Tensor d;
  Tensor tensors[kMaxTensors];
  Scalar scalars[kMaxScalars];
};

}  // namespace heddle::abi
