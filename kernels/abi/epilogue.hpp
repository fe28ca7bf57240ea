#pragma once

#include "kernels/abi/base.hpp"

namespace heddle::abi {

inline constexpr int kMaxScalars = 2;
inline constexpr int kMaxTensors = 1;

/// What an epilogue reads and writes. Its expression refers to scalars and tensors by index.
struct EpilogueArguments {
  Tensor d;
  Tensor tensors[kMaxTensors];
  float scalars[kMaxScalars];
};

}  // namespace heddle::abi
