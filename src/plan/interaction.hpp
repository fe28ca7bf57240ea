#pragma once

#include "core/interaction.hpp"
#include "core/target.hpp"

namespace heddle::detail {

struct InteractionChoice {
  abi::interaction::Config config;
  abi::u32 grid;
};

/// The call is not empty. Only the grid depends on its batch.
InteractionChoice plan_interaction(const Interaction& call, const Target& target);

}  // namespace heddle::detail
