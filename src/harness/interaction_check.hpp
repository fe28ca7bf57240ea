#pragma once

#include <functional>
#include <string>

#include "harness/interaction_case.hpp"

namespace heddle::harness {

/// Calls `visit(i, j, number)` for each pair of features in turn. It counts them, and so shares no
/// formula with the kernels.
void for_each_pair(std::int64_t features, const InteractionOptions& options,
                   const std::function<void(std::int64_t, std::int64_t, std::int64_t)>& visit);

// Each waits for the stream, and holds what a direction wrote against an f64 reference. It gives
// the first fault, or nothing. Large problems are sampled, with both ends of every axis.
std::string check_forward(InteractionOperands& operands, int set = 0);
std::string check_backward(InteractionOperands& operands, int set = 0);

}  // namespace heddle::harness
