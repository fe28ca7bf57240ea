// Finding the driver and its GPUs.

#include <array>
#include <atomic>

#include "core/error.hpp"
#include "gpu/cuda/api.hpp"
#include "gpu/cuda/cuda.hpp"
#include "gpu/cuda/driver.hpp"

namespace heddle::detail::cuda {
namespace {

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

void Api::raise(int status, std::string_view doing) const {
  const char* reason = nullptr;
  cuGetErrorString(status, &reason);
  fail(status == kOutOfMemory ? ErrorCode::out_of_memory : ErrorCode::device_failure,
       "CUDA failed to {}: {} (error {})", doing, reason != nullptr ? reason : "unknown", status);
}

const Api& api() {
  static const Api* const loaded = new Api;
  return *loaded;
}

std::vector<std::unique_ptr<gpu::Driver>> open_devices() {
  const Api& cu = api();
  int count = 0;
  cu.check(cu.cuInit(0), "start");
  cu.check(cu.cuDeviceGetCount(&count), "count the GPUs");
  if (count == 0) fail(ErrorCode::unavailable, "the NVIDIA driver sees no GPU");

  std::vector<std::unique_ptr<gpu::Driver>> drivers;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    cu.check(cu.cuDeviceGet(&device, ordinal), "open a GPU");
    drivers.push_back(make_driver(device, describe_device(device)));
  }
  return drivers;
}

std::optional<int> ordinal_owning(const void* address) {
  // With no driver in the process, or one that has not started, there is no GPU memory.
  static std::atomic<bool> present = false;
  static std::atomic<std::uint64_t> absent_at = 0;
  if (!present) {
    const std::uint64_t count = Library::load_count();
    if (count == absent_at || !Library::is_loaded(kDriverFile)) {
      absent_at = count;
      return {};
    }
    present = true;
  }
  int type = 0;
  int ordinal = 0;
  std::array attributes{kPointerMemoryType, kPointerDeviceOrdinal};
  std::array<void*, 2> values{&type, &ordinal};
  const int status =
      api().cuPointerGetAttributes(attributes.size(), attributes.data(), values.data(), address);
  if (status != kSuccess || type != kDeviceMemory) return {};
  return ordinal;
}

}  // namespace heddle::detail::cuda
