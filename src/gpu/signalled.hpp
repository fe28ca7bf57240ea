#pragma once

#include <memory>

#include "device/provider.hpp"
#include "gpu/gpu.hpp"
#include "plan/gpu.hpp"

namespace heddle::detail::gpu {

/// Gives a call's launches their signals, and settles up after them if they wait. It loads every
/// kernel that goes with signals, since loading would block behind one that waits.
std::unique_ptr<Executable> with_signals(std::unique_ptr<Executable> launches, Gpu& gpu,
                                         const Request& request, const GpuChoice& choice);

}  // namespace heddle::detail::gpu
