#include "heddle/device.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "runtime/registry.hpp"

namespace heddle {

using namespace detail;

Device Device::cpu() { return Device{&cpu_entry()}; }

Device Device::best() {
  for (BackEnd& back_end : back_ends()) {
    for (DeviceEntry* entry : back_end.gpus().entries) {
      if (why_not_usable(Device{entry}).empty()) return Device{entry};
    }
  }
  return cpu();
}

Device Device::named(std::string_view name) {
  if (name == "cpu") return cpu();
  const std::size_t colon = name.find(':');
  const auto back_end = std::ranges::find(back_ends(), name.substr(0, colon), &BackEnd::name);
  if (back_end == back_ends().end() || colon >= name.size() - 1 ||
      name.find_first_not_of("0123456789", colon + 1) != std::string_view::npos) {
    refuse("the device '{}' is not of the form cpu, cuda:N or hip:N", name);
  }
  const auto& [entries, why_none] = back_end->gpus();
  for (DeviceEntry* entry : entries) {
    if (entry->name() == name) return Device{entry};
  }
  fail(ErrorCode::unavailable, "there is no device {}: {}", name,
       entries.empty() ? why_none : "the last GPU is " + entries.back()->name());
}

std::vector<Device> Device::all() {
  std::vector devices{cpu()};
  for (BackEnd& back_end : back_ends()) {
    for (DeviceEntry* entry : back_end.gpus().entries) devices.push_back(Device{entry});
  }
  return devices;
}

Device Device::owning(const void* address) {
  for (BackEnd& back_end : back_ends()) {
    const std::optional<int> ordinal = back_end.ordinal_owning(address);
    if (!ordinal) continue;
    const auto& [entries, why_none] = back_end.gpus();
    if (static_cast<std::size_t>(*ordinal) >= entries.size())
      fail(ErrorCode::unavailable, "{} is on a GPU that Heddle cannot open: {}", address, why_none);
    return Device{entries[*ordinal]};
  }
  return cpu();
}

const std::string& Device::name() const { return state_->name(); }
const std::string& Device::model() const { return state_->processor().target().model; }
void* Device::native() const { return state_->processor().native(); }

}  // namespace heddle
