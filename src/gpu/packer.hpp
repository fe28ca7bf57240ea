#pragma once

#include <memory>

#include "device/packer.hpp"
#include "gpu/gpu.hpp"

namespace heddle::detail::gpu {

/// For one kind of job, with at most so many blocks.
Launch pack_launch(Gpu& gpu, const PackJob& job, std::int64_t most_blocks);

std::unique_ptr<Packer> make_packer(Gpu& gpu);

}  // namespace heddle::detail::gpu
