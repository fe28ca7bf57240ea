#pragma once

#include <memory>

#include "core/reductions.hpp"
#include "device/provider.hpp"
#include "gpu/gpu.hpp"

namespace heddle::detail::gpu {

/// Runs `gemm`, which is null if D is empty, and then a kernel for each fold. The partial results
/// are the first part of the scratch.
std::unique_ptr<Executable> followed_by_folds(std::unique_ptr<Executable> gemm, Gpu& gpu,
                                              const Reductions& reductions, const Request& request);

}  // namespace heddle::detail::gpu
