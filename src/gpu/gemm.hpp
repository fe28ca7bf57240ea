#pragma once

#include <memory>
#include <vector>

#include "device/provider.hpp"
#include "gpu/gpu.hpp"

namespace heddle::detail::gpu {

/// Heddle's own GPU kernels.
std::unique_ptr<GemmProvider> make_provider(Gpu& gpu);

/// Every kernel that a request's plan launches. It needs no GPU.
std::vector<KernelSource> sources_for(const Request& given, const Target& target);

}  // namespace heddle::detail::gpu
