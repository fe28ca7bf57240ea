#pragma once

#include <memory>

#include "gpu/gpu.hpp"

namespace heddle::detail::gpu {

/// An `owned` stream is destroyed with its queue.
std::shared_ptr<Queue> make_queue(Gpu& gpu, StreamHandle stream, bool owned);

/// Memory that belongs to a GPU's queue, or to its capture, whoever supplies the scratch. The
/// ledger and the counters are zeros.
Lease lease_own(Queue& queue, Purpose purpose, std::size_t bytes);

inline StreamHandle handle_of(const Queue& queue) {
  return static_cast<StreamHandle>(queue.native());
}

}  // namespace heddle::detail::gpu
