#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "gpu/driver.hpp"

namespace heddle::detail::cuda {

/// Starts the driver, and gives one Driver for each GPU. If there is none, the error says why.
std::vector<std::unique_ptr<gpu::Driver>> open_devices();

/// The ordinal of the GPU whose memory holds `address`. It never loads or starts the driver.
std::optional<int> ordinal_owning(const void* address);

/// Loads NVRTC on first use. If it is missing, the error says so.
const gpu::Compiler& nvrtc();

}  // namespace heddle::detail::cuda
