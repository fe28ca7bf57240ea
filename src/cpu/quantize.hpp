#pragma once

#include <memory>

#include "cpu/tile.hpp"
#include "device/quantizer.hpp"

namespace heddle::detail::cpu {

std::unique_ptr<Quantizer> make_quantizer(const Isa& isa);

}  // namespace heddle::detail::cpu
