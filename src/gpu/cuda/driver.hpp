#pragma once

#include <memory>

#include "gpu/driver.hpp"

namespace heddle::detail::cuda {

/// Drives one `CUdevice` through its primary context, which is made on first use.
std::unique_ptr<gpu::Driver> make_driver(int device, Target target);

}  // namespace heddle::detail::cuda
