#pragma once

// The host's side of flags: reading, setting and waiting for them.

#include <chrono>
#include <functional>

#include "heddle/error.hpp"
#include "kernels/abi/signals.hpp"

namespace heddle::detail {

using Seconds = std::chrono::duration<double>;

// For flags that the host can address.
abi::u32 load_flag(const abi::u32* flag);
void set_on_host(const abi::Flags& flags, abi::u32 chunk);

/// One deadline for several waits on the host. It runs from the first that finds its flag missing.
class Patience {
 public:
  static constexpr Seconds kBriefly{100e-6};

  /// Each wait spins for so long before it starts to sleep.
  explicit Patience(Seconds deadline, Seconds spin = kBriefly) : deadline_(deadline), spin_(spin) {}
  /// False if the deadline passes first.
  bool await(const std::function<bool()>& ready);
  bool await(const abi::Flags& flags, abi::u32 chunk);

 private:
  Seconds deadline_;
  Seconds spin_;
  std::chrono::steady_clock::time_point end_{};
};

Error missing_chunks(const abi::Report& report);

}  // namespace heddle::detail
