#pragma once

#include <memory>

#include "cpu/worker.hpp"
#include "device/processor.hpp"

namespace heddle::detail::cpu {

std::unique_ptr<Processor> make_processor();

/// Enqueues a task on one of the CPU's queues.
void submit(Queue& queue, Task task);

}  // namespace heddle::detail::cpu
