#include "cpu/packer.hpp"

#include <algorithm>

#include "cpu/parallel.hpp"

namespace heddle::detail::cpu {
namespace {

template <class Job>
abi::u64 run_in_parallel(const Job& job) {
  constexpr abi::u64 kAtOnce = 1024;
  const auto count = static_cast<std::int64_t>(abi::ceil_div(job.tasks(), kAtOnce));
  std::vector faults(std::clamp<std::int64_t>(count, 1, thread_count()), abi::pack::kNoFault);
  parallel_for(count, static_cast<int>(faults.size()), [&](std::int64_t i, int worker) {
    const abi::u64 end = std::min((i + 1) * kAtOnce, job.tasks());
    faults[worker] = std::min(faults[worker], abi::pack::run_tasks(job, i * kAtOnce, end, 1));
  });
  return std::ranges::min(faults);
}

abi::u64 run_any(const PackJob& job) {
  return std::visit([](const auto& it) { return run_in_parallel(it); }, job);
}

class CpuPacker final : public Packer {
 public:
  void enqueue(const PackJob& job, Queue& queue) override {
    queue.call([job] { run_any(job); });
  }

  abi::u64 run(const PackJob& job, Queue& queue) override {
    const auto fault = std::make_shared<abi::u64>();
    queue.call([job, fault] { *fault = run_any(job); });
    queue.synchronize();
    return *fault;
  }
};

}  // namespace

std::unique_ptr<Packer> make_packer() { return std::make_unique<CpuPacker>(); }

}  // namespace heddle::detail::cpu
