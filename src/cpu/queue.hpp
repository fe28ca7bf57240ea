#pragma once

#include <memory>

#include "cpu/worker.hpp"
#include "device/processor.hpp"

namespace heddle::detail::cpu {

/// With no worker, or in a forked child, where the worker is gone, the caller runs each task.
std::shared_ptr<Queue> make_queue(Processor& cpu, std::unique_ptr<Worker> worker);

}  // namespace heddle::detail::cpu
