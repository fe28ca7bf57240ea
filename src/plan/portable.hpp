#pragma once

#include "core/problem.hpp"
#include "core/target.hpp"
#include "kernels/abi/portable.hpp"
#include "plan/offer.hpp"

namespace heddle::detail {

/// One way to run a problem on the portable kernel, which loads its operands where they are.
struct PortableChoice : Choice {
  abi::portable::Config config{};
  std::int32_t dies = 1;
  abi::u32 blocks = 1;        // On a processor at a time.
  abi::u32 shared_bytes = 0;  // More than the stages need, if that is to keep other blocks out.

  [[nodiscard]] Knobs knobs() const;
};

Offer<PortableChoice> plan_portable(const Request& request, const Target& target);

}  // namespace heddle::detail
