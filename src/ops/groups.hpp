#pragma once

#include "core/problem.hpp"
#include "heddle/gemm.hpp"

namespace heddle::detail {

/// The ends, as a column. Refuses batches of A, B and D that do not go with them.
Matrix describe_ends(const Groups& groups, const ConstView& a, const ConstView& b, const View& d);

/// Makes a grouped request of one that is otherwise complete, or refuses it.
void add_groups(Request& request, Groups::Of of, std::int64_t count);

}  // namespace heddle::detail
