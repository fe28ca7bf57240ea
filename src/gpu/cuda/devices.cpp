// Finding the driver and its GPUs.

#include <array>

#include "core/error.hpp"
#include "gpu/cuda/api.hpp"
#include "gpu/cuda/cuda.hpp"

namespace heddle::detail::cuda {
namespace {

Library open_driver() {
  Library library{"the NVIDIA driver", {kDriverFile}};
  int (*const get_version)(int*) = library["cuDriverGetVersion"];
  int version = 0;
  get_version(&version);
  if (version < 12'000) {
    fail(ErrorCode::unavailable,
         "the NVIDIA driver is for CUDA {}.{}, but Heddle needs 12.0 or later", version / 1000,
         version % 1000 / 10);
  }
  return library;
}

Target describe_device(int device) {
  const Api& cu = api();
  const auto attribute = [&](int which) {
    int value = 0;
    cu.check(cu.cuDeviceGetAttribute(&value, which, device), "describe a GPU");
    return value;
  };
  std::array<char, 256> model{};
  std::size_t memory_bytes = 0;
  cu.check(cu.cuDeviceGetName(model.data(), model.size() - 1, device), "name a GPU");
  cu.check(cu.cuDeviceTotalMem_v2(&memory_bytes, device), "size a GPU's memory");

  const int capability = 10 * attribute(kCapabilityMajor) + attribute(kCapabilityMinor);
  const bool hopper = capability == 90;
  const double flops_per_cycle = hopper ? 4096 : 0;
  return {.model = model.data(),
          .architecture = fmt::format("sm_{}{}", capability, hopper ? "a" : ""),
          .processors = attribute(kProcessorCount),
          .l2_bytes = attribute(kL2Bytes),
          .memory_bytes = static_cast<std::int64_t>(memory_bytes),
          .peak_flops =
              flops_per_cycle * attribute(kProcessorCount) * attribute(kClockKilohertz) * 1e3};
}

}  // namespace

Api::Api() : Functions(Maker::nvidia, open_driver()) {}

const char* Api::explain(int status) const {
  const char* reason = nullptr;
  cuGetErrorString(status, &reason);
  return reason;
}

const Api& api() {
  static const Api* const loaded = new Api;
  return *loaded;
}

std::vector<std::unique_ptr<gpu::Driver>> open_devices() {
  const Api& cu = api();
  const int count = cu.open();
  std::vector<std::unique_ptr<gpu::Driver>> drivers;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    cu.check(cu.cuDeviceGet(&device, ordinal), "open a GPU");
    drivers.push_back(make_driver(device, describe_device(device)));
  }
  return drivers;
}

MemoryKind memory_at(const void* address) {
  MemoryKind kind{};
  std::array attributes{kPointerMemoryType, kPointerDeviceOrdinal};
  std::array<void*, 2> values{&kind.type, &kind.ordinal};
  const int status =
      api().cuPointerGetAttributes(attributes.size(), attributes.data(), values.data(), address);
  return status == gpu::kSuccess ? kind : MemoryKind{};
}

std::optional<int> ordinal_owning(const void* address) {
  // With no driver in the process, or one that has not started, there is no GPU memory.
  static auto* const driver = new LoadWatch{{kDriverFile}, api};
  if (!driver->usable()) return {};
  const auto [type, ordinal] = memory_at(address);
  return type == kDeviceMemory ? std::optional{ordinal} : std::nullopt;
}

}  // namespace heddle::detail::cuda
