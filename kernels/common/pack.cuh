#pragma once

#include "kernels/abi/packers.hpp"
#include "kernels/arch/arch.cuh"

namespace heddle::kernel::pack {

using namespace abi::pack;

template <class Job>
void pack(const Arguments<Job>& arguments) {
  const u32 thread = block_index() * kThreads + thread_index();
  const u64 fault =
      run_tasks(arguments.job, thread, arguments.job.tasks(), u64{block_count()} * kThreads);
  if (arguments.faults != nullptr) arguments.faults[thread] = fault;
}

}  // namespace heddle::kernel::pack
