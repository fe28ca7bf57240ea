#pragma once

#include <memory>

#include "device/processor.hpp"
#include "device/watches.hpp"
#include "gpu/arenas.hpp"
#include "gpu/driver.hpp"
#include "gpu/frees.hpp"
#include "gpu/mail.hpp"
#include "gpu/modules.hpp"

namespace heddle::detail::gpu {

/// What an arena is for. A call leases them in this order. The ledger and counters hold zeros.
enum class Purpose { scratch, ledger, counters, segments };
inline constexpr std::array kPurposes{Purpose::scratch, Purpose::ledger, Purpose::counters,
                                      Purpose::segments};

/// A GPU of any maker.
class Gpu final : public Processor {
 public:
  explicit Gpu(std::unique_ptr<Driver> driver) : driver_(std::move(driver)) {}

  Driver& driver() { return *driver_; }
  Modules& modules() { return modules_; }
  Frees& frees() { return frees_; }
  Mail& mail() { return mail_; }
  Watches& watches() { return watches_; }
  Arenas& arenas(Purpose purpose) { return arenas_.at(static_cast<std::size_t>(purpose)); }
  /// Makes all that setting and awaiting flags needs, which could block once a kernel waits. Gives
  /// the kernel that awaits a flag or advances an epoch.
  Launch flag_helper();

  [[nodiscard]] const Target& target() const override { return driver_->target(); }
  void require_kernels() const override;
  void* native() override { return driver_->context(); }
  std::shared_ptr<Queue> create_queue() override;
  std::shared_ptr<Queue> borrow_queue(void* native) override;
  std::unique_ptr<Marker> create_marker() override;
  Memory allocate(std::size_t bytes) override;
  Memory allocate_pinned(std::size_t bytes) override;
  [[nodiscard]] bool is_pinned(const void* address) override { return driver_->is_pinned(address); }
  void copy(void* to, const void* from, std::size_t bytes) override;

 private:
  Memory own(void* (Driver::*allocate)(std::size_t), void (Driver::*free)(void*),
             std::size_t bytes);

  std::unique_ptr<Driver> driver_;
  Frees frees_{*driver_};
  Modules modules_{*driver_, frees_};
  SideStreams sides_{*driver_};
  Mail mail_{*driver_};
  Watches watches_{Seconds{0.1}};  // It spins, as the driver would: a sleep delays each token.
  std::atomic<bool> has_sides_ = false;
  std::array<Arenas, kPurposes.size()> arenas_{{{*driver_, frees_, sides_, false},
                                                {*driver_, frees_, sides_, true},
                                                {*driver_, frees_, sides_, true},
                                                {*driver_, frees_, sides_, false}}};
};

inline EventHandle event_of(const Marker& marker) {
  return static_cast<EventHandle>(marker.native());
}

}  // namespace heddle::detail::gpu
