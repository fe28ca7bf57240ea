#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "heddle/export.hpp"

namespace heddle {

namespace detail {
class DeviceEntry;
}

/// Names the CPU or one GPU. It owns nothing, so copy it freely.
class HEDDLE_API Device {
 public:
  static Device cpu();
  /// The first GPU that Heddle has kernels for, or else the CPU.
  static Device best();
  /// From "cpu", "cuda:0" or "hip:0". For a missing device, the error says why it is missing.
  static Device named(std::string_view name);
  /// The CPU, then every GPU.
  static std::vector<Device> all();
  /// The device whose memory holds `address`. Pinned memory is the CPU's, managed memory a GPU's.
  static Device owning(const void* address);

  /// "cpu", "cuda:0" or "hip:0".
  [[nodiscard]] const std::string& name() const;
  /// The maker's name for it.
  [[nodiscard]] const std::string& model() const;
  /// The primary `CUcontext` of an NVIDIA GPU; null for other devices.
  [[nodiscard]] void* native() const;

  bool operator==(const Device&) const = default;

 private:
  friend detail::Access;
  explicit Device(detail::DeviceEntry* state) : state_(state) {}
  detail::DeviceEntry* state_;
};

}  // namespace heddle
