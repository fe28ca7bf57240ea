#pragma once

#include "device/provider.hpp"
#include "gpu/gpu.hpp"
#include "plan/compression.hpp"

namespace heddle::detail::gpu {

/// `product` runs the compression's own request.
std::unique_ptr<Executable> after_compressing(std::unique_ptr<Executable> product, Gpu& gpu,
                                              const Compression& compression);

}  // namespace heddle::detail::gpu
