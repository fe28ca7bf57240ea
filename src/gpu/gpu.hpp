#pragma once

#include <memory>

#include "device/processor.hpp"
#include "gpu/arenas.hpp"
#include "gpu/driver.hpp"
#include "gpu/modules.hpp"

namespace heddle::detail::gpu {

/// A GPU of any maker.
class Gpu final : public Processor {
 public:
  explicit Gpu(std::unique_ptr<Driver> driver) : driver_(std::move(driver)) {}

  Driver& driver() { return *driver_; }
  Modules& modules() { return modules_; }
  Arenas& arenas() { return arenas_; }
  Arenas& counters() { return counters_; }

  [[nodiscard]] const Target& target() const override { return driver_->target(); }
  void require_kernels() const override;
  void* native() override { return driver_->context(); }
  std::unique_ptr<Queue> create_queue() override;
  std::unique_ptr<Queue> borrow_queue(void* native) override;
  std::unique_ptr<Marker> create_marker() override;
  void* allocate(std::size_t bytes) override;
  void free(void* memory) noexcept override;
  void copy(void* to, const void* from, std::size_t bytes) override;

 private:
  std::unique_ptr<Driver> driver_;
  Modules modules_{*driver_};
  Arenas arenas_{*driver_, false};
  Arenas counters_{*driver_, true};
};

/// Zeros that belong to a GPU's queue, or to its capture, whoever supplies the scratch.
Lease lease_counters(Queue& queue, std::size_t bytes);

inline StreamHandle handle_of(const Queue& queue) {
  return static_cast<StreamHandle>(queue.native());
}

}  // namespace heddle::detail::gpu
