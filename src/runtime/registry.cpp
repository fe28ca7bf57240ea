#include "runtime/registry.hpp"

#include <array>

#include "core/error.hpp"
#include "core/log.hpp"
#include "cpu/cpu.hpp"
#include "cpu/gemm.hpp"
#include "cpu/host.hpp"
#include "cpu/interaction.hpp"
#include "cpu/packer.hpp"
#include "cpu/quantize.hpp"
#include "gpu/cuda/cuda.hpp"
#include "gpu/gemm.hpp"
#include "gpu/hip/hip.hpp"
#include "gpu/interaction.hpp"
#include "gpu/packer.hpp"
#include "gpu/quantize.hpp"
#include "runtime/tuning_store.hpp"
#include "vendor/vendor.hpp"

namespace heddle::detail {
namespace {

/// Past this the plans are dropped and made again, which is quick: their kernels stay loaded.
constexpr std::size_t kMaxPlans = 1 << 14;

DeviceEntry* open_cpu() {
  auto processor = cpu::make_processor();
  auto own = cpu::make_provider(processor->target());
  return new DeviceEntry{"cpu",
                         std::move(processor),
                         std::move(own),
                         vendor::make_cblas_provider(),
                         cpu::make_interactor(cpu::host_isas().front()),
                         cpu::make_quantizer(cpu::host_isas().front()),
                         cpu::make_packer()};
}

/// An executable whose plan says that its configuration came from the store.
class Tuned final : public Executable {
 public:
  explicit Tuned(std::unique_ptr<Executable> pinned)
      : Executable(marked(pinned->plan())), pinned_(std::move(pinned)) {}

  void run(const Arguments& arguments, Queue& queue, std::byte* scratch) const override {
    pinned_->run(arguments, queue, scratch);
  }

 private:
  static Plan marked(Plan plan) {
    plan.tuned = true;
    return plan;
  }

  std::unique_ptr<Executable> pinned_;
};

/// The stored winner or, if there is none that can run this request, the planner's choice.
std::unique_ptr<Executable> prepare_best(GemmProvider& provider, const Request& request,
                                         const Target& target) {
  if (const std::optional<Request> tuned = TuningStore{target}.tuned(request)) {
    try {
      return std::make_unique<Tuned>(provider.prepare(*tuned));
    } catch (const Error& error) {
      log("the tuned configuration is not used: {}", error.what());
    }
  }
  return provider.prepare(request);
}

}  // namespace

DeviceEntry::DeviceEntry(std::string name, std::unique_ptr<Processor> processor,
                         std::unique_ptr<GemmProvider> own, std::unique_ptr<GemmProvider> vendor,
                         std::unique_ptr<Interactor> interactor,
                         std::unique_ptr<Quantizer> quantizer, std::unique_ptr<Packer> packer)
    : name_(std::move(name)),
      processor_(std::move(processor)),
      own_(std::move(own)),
      vendor_(std::move(vendor)),
      interactor_(std::move(interactor)),
      quantizer_(std::move(quantizer)),
      packer_(std::move(packer)) {}

std::shared_ptr<const Executable> DeviceEntry::executable(const Request& request) {
  {
    const std::shared_lock lock{mutex_};
    if (const auto found = plans_.find(request); found != plans_.end()) return found->second;
  }
  std::shared_ptr<const Executable> fresh =
      prepare_best(provider(request), request, processor_->target());
  const Plan& plan = fresh->plan();
  log("{} on {}: {} {}, {} bytes of scratch{}", text(request.problem), name_, plan.provider,
      plan.config.text(), plan.scratch_bytes, plan.tuned ? ", tuned" : "");

  const std::scoped_lock lock{mutex_};
  if (plans_.size() >= kMaxPlans) plans_.clear();
  return plans_.try_emplace(request, std::move(fresh)).first->second;
}

DeviceEntry& cpu_entry() {
  static DeviceEntry* const entry = open_cpu();
  return *entry;
}

const BackEnd::Gpus& BackEnd::gpus() {
  std::call_once(opened_, [&] {
    gpus_.why_none = why_fails([&] {
      for (auto& driver : open_()) {
        auto gpu = std::make_unique<gpu::Gpu>(std::move(driver));
        auto own = gpu::make_provider(*gpu);
        auto vendor = make_vendor_(gpu->driver());
        auto interactor = gpu::make_interactor(*gpu);
        auto quantizer = gpu::make_quantizer(*gpu);
        auto packer = gpu::make_packer(*gpu);
        gpus_.entries.push_back(new DeviceEntry{
            fmt::format("{}:{}", name_, gpus_.entries.size()), std::move(gpu), std::move(own),
            std::move(vendor), std::move(interactor), std::move(quantizer), std::move(packer)});
      }
    });
  });
  return gpus_;
}

std::span<BackEnd> back_ends() {
  static auto* const all = new std::array<BackEnd, 2>{
      {{"cuda", cuda::open_devices, cuda::ordinal_owning, vendor::make_cublaslt_provider},
       {"hip", hip::open_devices, hip::ordinal_owning, vendor::make_rocm_provider}}};
  return *all;
}

std::string why_not_usable(Device device) {
  return why_fails([&] { processor_of(device).require_kernels(); });
}

}  // namespace heddle::detail
