#pragma once

#include <string>

#include "harness/operands.hpp"
#include "harness/reference.hpp"

namespace heddle::harness {

/// Both ends, and one index from each of `count` equal parts.
Indices sample_indices(std::int64_t extent, std::int64_t count);

struct Verdict {
  std::string fault;           // The first one found; empty if all is right.
  double error = 0;            // The root mean square of the differences from the reference.
  std::int64_t bounded = 0;    // Elements that were held between finite bounds,
  std::int64_t unbounded = 0;  // and the others.
};

/// Waits for the stream, and holds one set's D and other outputs against a reference in f64. Small
/// integers must be exact, and other data within a bound from the types and k. A large problem is
/// checked on a sample of rows crossed with a sample of columns, which has every edge and reaches
/// every tile of 128 x 128. A reduction is checked on a sample of its results. Nothing outside an
/// output may have been written.
Verdict check(Operands& operands, int set = 0);

}  // namespace heddle::harness
