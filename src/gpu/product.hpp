#pragma once

#include <memory>

#include "device/provider.hpp"
#include "gpu/gpu.hpp"
#include "plan/gpu.hpp"

namespace heddle::detail::gpu {

/// Launches the chosen GEMM kernel, after any that repack its operands or list its groups.
std::unique_ptr<Executable> make_product(Gpu& gpu, const Request& request, const GpuChoice& choice);

}  // namespace heddle::detail::gpu
