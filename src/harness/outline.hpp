#pragma once

#include <boost/core/noncopyable.hpp>
#include <optional>
#include <vector>

#include "core/packed.hpp"
#include "harness/case.hpp"
#include "heddle/gemm.hpp"

namespace heddle::harness {

/// A case's call, with views of no memory. They are aligned as those of its Operands would be.
struct Outline : boost::noncopyable {
  Outline(const Case& problem, GemmOptions options, Device device, const detail::Target& target);

  std::optional<detail::Packed> packed;
  ConstView a;
  ConstView b;
  View d;
  GemmOptions options;
};

/// The configurations that can run a case, with no memory allocated for it.
std::vector<Config> candidates_for(const Case& problem, Device device, GemmOptions options);
/// Likewise, what `prepare` does.
Plan prepare_for(const Case& problem, Device device, GemmOptions options);

}  // namespace heddle::harness
