#pragma once

#include <memory>

#include "cpu/tile.hpp"
#include "device/interactor.hpp"

namespace heddle::detail::cpu {

std::unique_ptr<Interactor> make_interactor(const Isa& isa);

}  // namespace heddle::detail::cpu
