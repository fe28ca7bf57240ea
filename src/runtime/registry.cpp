#include "runtime/registry.hpp"

#include <array>

#include "core/error.hpp"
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
#include "vendor/vendor.hpp"

namespace heddle::detail {
namespace {

DeviceEntry* open_cpu() {
  std::unique_ptr<Processor> host = cpu::make_processor();
  const cpu::Isa fastest = cpu::host_isas().front();
  DeviceEntry::Kernels kernels{cpu::make_provider(host->target()), vendor::make_cblas_provider(),
                               cpu::make_interactor(fastest), cpu::make_quantizer(fastest),
                               cpu::make_packer()};
  return new DeviceEntry{"cpu", std::move(host), std::move(kernels)};
}

}  // namespace

DeviceEntry& cpu_entry() {
  static DeviceEntry* const entry = open_cpu();
  return *entry;
}

const BackEnd::Gpus& BackEnd::gpus() {
  std::call_once(opened_, [&] {
    gpus_.why_none = why_fails([&] {
      for (auto& driver : open_()) {
        auto gpu = std::make_unique<gpu::Gpu>(std::move(driver));
        DeviceEntry::Kernels kernels{gpu::make_provider(*gpu), make_vendor_(gpu->driver()),
                                     gpu::make_interactor(*gpu), gpu::make_quantizer(*gpu),
                                     gpu::make_packer(*gpu)};
        gpus_.entries.push_back(new DeviceEntry{fmt::format("{}:{}", name_, gpus_.entries.size()),
                                                std::move(gpu), std::move(kernels)});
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
