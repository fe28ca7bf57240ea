#pragma once

#include <memory>

#include "core/target.hpp"
#include "device/provider.hpp"

namespace heddle::detail::cpu {

/// Heddle's own CPU kernels.
std::unique_ptr<GemmProvider> make_provider(const Target& target);

}  // namespace heddle::detail::cpu
