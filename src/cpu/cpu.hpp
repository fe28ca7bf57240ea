#pragma once

#include <memory>

#include "device/processor.hpp"

namespace heddle::detail::cpu {

std::unique_ptr<Processor> make_processor();

}  // namespace heddle::detail::cpu
