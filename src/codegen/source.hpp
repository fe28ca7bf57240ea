#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/embedded.hpp"
#include "core/problem.hpp"
#include "kernels/abi/hopper.hpp"

namespace heddle::detail {

/// Everything under kernels/. The build generates this function.
std::span<const EmbeddedFile> kernel_files();

/// A translation unit with one kernel. It may include any of kernel_files().
struct KernelSource {
  std::string entry;
  std::string text;
};

/// A kernel that is written out whole, as kernels/common/NAME.cu with the entry heddle_NAME.
KernelSource common_source(std::string_view name);

/// The Hopper GEMM. It depends on the problem's types and epilogue, never on its sizes.
KernelSource hopper_source(const abi::hopper::Config& config, const Problem& problem);

}  // namespace heddle::detail
