#pragma once

#include <memory>

#include "device/interactor.hpp"
#include "gpu/gpu.hpp"

namespace heddle::detail::gpu {

std::unique_ptr<Interactor> make_interactor(Gpu& gpu);

}  // namespace heddle::detail::gpu
