#include "runtime/registry.hpp"

#include <mutex>

#include "core/error.hpp"
#include "core/log.hpp"
#include "cpu/cpu.hpp"
#include "cpu/gemm.hpp"
#include "gpu/cuda/cuda.hpp"
#include "gpu/gemm.hpp"
#include "plan/hopper.hpp"
#include "vendor/vendor.hpp"

namespace heddle::detail {
namespace {

/// Past this the plans are dropped and made again, which is quick: their kernels stay loaded.
constexpr std::size_t kMaxPlans = 1 << 15;

Gpus open_cuda() {
  Gpus gpus;
  try {
    for (auto& driver : cuda::open_devices()) {
      auto gpu = std::make_unique<gpu::Gpu>(std::move(driver));
      auto own = gpu::make_provider(*gpu);
      auto vendor = vendor::make_cublaslt_provider(gpu->driver());
      gpus.entries.push_back(new DeviceEntry{fmt::format("cuda:{}", gpus.entries.size()),
                                             std::move(gpu), std::move(own), std::move(vendor)});
    }
  } catch (const Error& error) {
    gpus.why_none = error.what();
  }
  return gpus;
}

DeviceEntry* open_cpu() {
  auto processor = cpu::make_processor();
  auto own = cpu::make_provider(processor->target());
  return new DeviceEntry{"cpu", std::move(processor), std::move(own),
                         vendor::make_cblas_provider()};
}

}  // namespace

DeviceEntry::DeviceEntry(std::string name, std::unique_ptr<Processor> processor,
                         std::unique_ptr<GemmProvider> own, std::unique_ptr<GemmProvider> vendor)
    : name_(std::move(name)),
      processor_(std::move(processor)),
      own_(std::move(own)),
      vendor_(std::move(vendor)) {}

std::shared_ptr<const Executable> DeviceEntry::executable(const Request& request) {
  {
    const std::shared_lock lock{mutex_};
    if (const auto found = plans_.find(request); found != plans_.end()) return found->second;
  }
  std::shared_ptr<const Executable> fresh = provider(request).prepare(request);
  const Plan& plan = fresh->plan();
  log("{} on {}: {} {}, {} bytes of scratch", text(request.problem), name_, plan.provider,
      plan.config.text(), plan.scratch_bytes);

  const std::scoped_lock lock{mutex_};
  if (plans_.size() >= kMaxPlans) plans_.clear();
  return plans_.try_emplace(request, std::move(fresh)).first->second;
}

DeviceEntry& cpu_entry() {
  static DeviceEntry* const entry = open_cpu();
  return *entry;
}

const Gpus& cuda_gpus() {
  static const Gpus* const gpus = new Gpus{open_cuda()};
  return *gpus;
}

std::string why_not_usable(Device device) {
  if (device == Device::cpu()) return {};
  try {
    require_hopper(processor_of(device).target());
    cuda::nvrtc();
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace heddle::detail
