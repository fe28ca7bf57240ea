#include "heddle/device.hpp"

#include "core/error.hpp"
#include "gpu/cuda/cuda.hpp"
#include "runtime/registry.hpp"

namespace heddle {

using namespace detail;

Device Device::cpu() { return Device{&cpu_entry()}; }

Device Device::best() {
  for (DeviceEntry* entry : cuda_gpus().entries) {
    if (why_not_usable(Device{entry}).empty()) return Device{entry};
  }
  return cpu();
}

Device Device::named(std::string_view name) {
  if (name == "cpu") return cpu();
  constexpr std::string_view kCuda = "cuda:";
  if (!name.starts_with(kCuda) || name == kCuda ||
      name.find_first_not_of("0123456789", kCuda.size()) != std::string_view::npos) {
    refuse("the device '{}' is not of the form cpu or cuda:N", name);
  }
  const auto& [entries, why_none] = cuda_gpus();
  for (DeviceEntry* entry : entries) {
    if (entry->name() == name) return Device{entry};
  }
  fail(ErrorCode::unavailable, "there is no device {}: {}", name,
       entries.empty() ? why_none : "the last GPU is " + entries.back()->name());
}

std::vector<Device> Device::all() {
  std::vector devices{cpu()};
  for (DeviceEntry* entry : cuda_gpus().entries) devices.push_back(Device{entry});
  return devices;
}

Device Device::owning(const void* address) {
  const std::optional<int> ordinal = cuda::ordinal_owning(address);
  if (!ordinal) return cpu();
  const auto& [entries, why_none] = cuda_gpus();
  if (*ordinal >= std::ssize(entries))
    fail(ErrorCode::unavailable, "{} is on a GPU that Heddle cannot open: {}", address, why_none);
  return Device{entries[*ordinal]};
}

const std::string& Device::name() const { return state_->name(); }
const std::string& Device::model() const { return state_->processor().target().model; }
void* Device::native() const { return state_->processor().native(); }

}  // namespace heddle
