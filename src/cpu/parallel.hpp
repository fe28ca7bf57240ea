#pragma once

#include <cstdint>
#include <functional>

namespace heddle::detail::cpu {

/// One for each core that the process may use, unless OMP_NUM_THREADS says otherwise.
int thread_count();

/// Runs tasks 0 to `tasks` - 1 on at most `workers` threads, each of which has its own number below
/// `workers`. The body must not throw.
void parallel_for(std::int64_t tasks, int workers,
                  const std::function<void(std::int64_t task, int worker)>& body);

/// Calls `part(offset, bytes)` over a range of bytes, on every thread if the range is large.
void for_parts_of(std::size_t bytes, const std::function<void(std::size_t, std::size_t)>& part);

}  // namespace heddle::detail::cpu
