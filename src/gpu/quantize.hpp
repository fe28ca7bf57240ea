#pragma once

#include <memory>

#include "device/quantizer.hpp"
#include "gpu/gpu.hpp"

namespace heddle::detail::gpu {

std::unique_ptr<Quantizer> make_quantizer(Gpu& gpu);

}  // namespace heddle::detail::gpu
