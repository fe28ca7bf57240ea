#pragma once

#include <memory>

#include "device/provider.hpp"
#include "gpu/gpu.hpp"

namespace heddle::detail::gpu {

/// Heddle's own GPU kernels.
std::unique_ptr<GemmProvider> make_provider(Gpu& gpu);

}  // namespace heddle::detail::gpu
