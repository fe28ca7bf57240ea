#include "cpu/parallel.hpp"

#include <omp.h>

#include "core/system.hpp"
#include "kernels/abi/base.hpp"

namespace heddle::detail::cpu {
namespace {

// Counted from when the library is loaded, since the parent may use OpenMP without Heddle.
const int kFirstGeneration = fork_generation();

/// OpenMP hangs in a forked child, and gives ThreadSanitizer false reports.
bool may_use_openmp() {
#ifdef __SANITIZE_THREAD__
  return false;
#else
  return fork_generation() == kFirstGeneration;
#endif
}

}  // namespace

int thread_count() { return omp_get_max_threads(); }

void parallel_for(std::int64_t tasks, int workers,
                  const std::function<void(std::int64_t task, int worker)>& body) {
  if (workers == 1 || tasks == 1 || !may_use_openmp()) {
    for (std::int64_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  // Runs of tasks, so that many tiny ones do not fight over the counter.
  const std::int64_t run = 1 + tasks / (std::int64_t{64} * workers);
#pragma omp parallel for num_threads(workers) schedule(dynamic, run)
  for (std::int64_t task = 0; task < tasks; ++task) body(task, omp_get_thread_num());
}

void for_parts_of(std::size_t bytes, const std::function<void(std::size_t, std::size_t)>& part) {
  constexpr std::size_t kPart = std::size_t{4} << 20;
  parallel_for(
      static_cast<std::int64_t>(abi::ceil_div(bytes, kPart)), thread_count(),
      [&](std::size_t index, int) { part(index * kPart, abi::min(kPart, bytes - index * kPart)); });
}

}  // namespace heddle::detail::cpu
