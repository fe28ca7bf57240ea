#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/access.hpp"
#include "core/error.hpp"
#include "device/interactor.hpp"
#include "device/packer.hpp"
#include "device/provider.hpp"
#include "device/quantizer.hpp"
#include "gpu/driver.hpp"
#include "heddle/stream.hpp"
#include "runtime/plan_cache.hpp"

namespace heddle::detail {

/// A device, with its providers and the plans made for it. Entries are never destroyed, so the
/// order in which a process ends does not matter.
class DeviceEntry {
 public:
  /// What runs each operation there.
  struct Kernels {
    std::unique_ptr<GemmProvider> own;
    std::unique_ptr<GemmProvider> vendor;
    std::unique_ptr<Interactor> interactor;
    std::unique_ptr<Quantizer> quantizer;
    std::unique_ptr<Packer> packer;
  };

  DeviceEntry(std::string name, std::unique_ptr<Processor> processor, Kernels kernels)
      : name_(std::move(name)), processor_(std::move(processor)), kernels_(std::move(kernels)) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  Processor& processor() { return *processor_; }
  GemmProvider& provider(const Request& request) {
    return request.use_vendor != 0 ? *kernels_.vendor : *kernels_.own;
  }
  Interactor& interactor() { return *kernels_.interactor; }
  Quantizer& quantizer() { return *kernels_.quantizer; }
  Packer& packer() { return *kernels_.packer; }
  /// For tests, before the device's first call.
  void replace_own_provider(std::unique_ptr<GemmProvider> own) { kernels_.own = std::move(own); }

  std::shared_ptr<const Executable> executable(const Request& request) {
    return plans_.get(request, provider(request));
  }

 private:
  std::string name_;
  std::unique_ptr<Processor> processor_;
  Kernels kernels_;
  PlanCache plans_{name_, processor_->target()};
};

/// One maker's GPUs.
class BackEnd {
 public:
  struct Gpus {
    std::vector<DeviceEntry*> entries;
    std::string why_none;
  };
  using Open = std::vector<std::unique_ptr<gpu::Driver>> (*)();
  using Locate = std::optional<int> (*)(const void*);
  using MakeVendor = std::unique_ptr<GemmProvider> (*)(gpu::Driver&);

  BackEnd(std::string_view name, Open open, Locate locate, MakeVendor make_vendor)
      : name_(name), open_(open), locate_(locate), make_vendor_(make_vendor) {}

  /// "cuda" or "hip".
  [[nodiscard]] std::string_view name() const { return name_; }
  /// Starts the driver on first use.
  const Gpus& gpus();
  [[nodiscard]] std::optional<int> ordinal_owning(const void* address) const {
    return locate_(address);
  }

 private:
  std::string_view name_;
  Open open_;
  Locate locate_;
  MakeVendor make_vendor_;
  std::once_flag opened_;
  Gpus gpus_;
};

DeviceEntry& cpu_entry();
std::span<BackEnd> back_ends();
/// Why Heddle's own kernels cannot run on a device; empty if they can.
std::string why_not_usable(Device device);

inline DeviceEntry& entry_of(Device device) { return *Access::state(device); }
inline Processor& processor_of(Device device) { return entry_of(device).processor(); }

/// A marker after the queue's work so far.
inline std::shared_ptr<const Marker> mark_end_of(Queue& queue, Device device) {
  std::shared_ptr<Marker> marker = processor_of(device).create_marker();
  queue.record(*marker);
  return marker;
}

/// The inside of a public object. Refuses one that has been moved from.
auto& alive(const auto& state, std::string_view what) {
  if (!state) refuse("the {} has been moved from", what);
  return *state;
}

/// Refuses two things that are on different devices. Each is named as the error shall have it.
inline void check_together(std::string_view one, Device its, std::string_view other,
                           Device theirs) {
  if (its != theirs) refuse("{} is on {}, but {} is on {}", one, its.name(), other, theirs.name());
}

/// For a call on the stream, which first raises any error that its earlier work has met.
Queue& queue_of(Stream& stream);

}  // namespace heddle::detail
