#include "gpu/packer.hpp"

#include <algorithm>

#include "gpu/queue.hpp"

namespace heddle::detail::gpu {
namespace {

class GpuPacker final : public Packer {
 public:
  explicit GpuPacker(Gpu& gpu) : gpu_(gpu) {}

  void enqueue(const PackJob& job, Queue& queue) override {
    start(launch_for(job), job, nullptr, queue);
  }

  abi::u64 run(const PackJob& job, Queue& queue) override {
    const Launch launch = launch_for(job);
    std::vector<abi::u64> faults(std::size_t{launch.blocks} * launch.threads);
    const std::size_t bytes = faults.size() * sizeof(abi::u64);
    const Memory memory = queue.allocate(bytes);
    start(launch, job, memory.get(), queue);
    queue.synchronize();
    gpu_.copy(faults.data(), memory.get(), bytes);
    return std::ranges::min(faults);
  }

 private:
  Launch launch_for(const PackJob& job) {
    return pack_launch(gpu_, job, std::int64_t{8} * gpu_.target().processors);
  }

  void start(const Launch& launch, const PackJob& job, void* faults, Queue& queue) {
    std::visit(
        [&]<class Job>(const Job& it) {
          const abi::pack::Arguments<Job> arguments{it, static_cast<abi::u64*>(faults)};
          gpu_.driver().launch(launch, &arguments, handle_of(queue));
        },
        job);
  }

  Gpu& gpu_;
};

}  // namespace

Launch pack_launch(Gpu& gpu, const PackJob& job, std::int64_t most_blocks) {
  const abi::u64 tasks = std::visit([](const auto& it) { return it.tasks(); }, job);
  return {.function = gpu.modules().get(pack_source(job)),
          .blocks = static_cast<unsigned>(
              std::clamp<abi::u64>(abi::ceil_div(tasks, abi::pack::kThreads), 1, most_blocks)),
          .threads = abi::pack::kThreads};
}

std::unique_ptr<Packer> make_packer(Gpu& gpu) { return std::make_unique<GpuPacker>(gpu); }

}  // namespace heddle::detail::gpu
