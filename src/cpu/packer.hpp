#pragma once

#include <memory>

#include "device/packer.hpp"

namespace heddle::detail::cpu {

std::unique_ptr<Packer> make_packer();

}  // namespace heddle::detail::cpu
