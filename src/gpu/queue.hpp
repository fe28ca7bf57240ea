#pragma once

#include <memory>

#include "gpu/gpu.hpp"

namespace heddle::detail::gpu {

/// An `owned` stream is destroyed with its queue.
std::shared_ptr<Queue> make_queue(Gpu& gpu, StreamHandle stream, bool owned);

/// Zeros that belong to a GPU's queue, or to its capture, whoever supplies the scratch.
Lease lease_zeros(Queue& queue, Purpose purpose, std::size_t bytes);

inline StreamHandle handle_of(const Queue& queue) {
  return static_cast<StreamHandle>(queue.native());
}

}  // namespace heddle::detail::gpu
