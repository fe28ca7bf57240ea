#pragma once

#include "plan/portable.hpp"

namespace heddle::detail {

inline constexpr abi::u32 kMostRegisters = 255;  // Of a thread.

/// A thread's registers: an estimate, which the tests hold against the compilers.
abi::u32 registers_of(const abi::portable::Config& config, const Problem& problem);

/// Whether that estimate had to be cut down to the most.
bool spills(const abi::portable::Config& config, const Problem& problem);

abi::u32 blocks_per_processor(const abi::portable::Config& config, const Problem& problem,
                              const Target& target);

double estimate_cycles(const PortableChoice& choice, const Problem& problem, const Target& target);

}  // namespace heddle::detail
