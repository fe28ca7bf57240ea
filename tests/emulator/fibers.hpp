#pragma once

#include <csetjmp>
#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include "tests/emulator/lanes.hpp"

namespace heddle::emulator {

/// A stack for each lane, on one thread. A lane that is resumed after its end starts again.
class Fibers {
 public:
  Fibers(unsigned count, std::function<void()> body);
  Fibers(const Fibers&) = delete;
  Fibers& operator=(const Fibers&) = delete;

  /// Runs a lane until it parks, or ends, which gives true. What the lane throws comes out here.
  bool resume(unsigned lane);
  /// For the lane that runs.
  void park();

 private:
  struct Place {
    std::jmp_buf registers;
  };

  [[noreturn]] static void serve();
  void start(unsigned lane);

  static inline thread_local Fibers* starting = nullptr;

  std::function<void()> body_;
  std::vector<Place> places_;
  std::unique_ptr<char[]> stacks_;
  Place home_{};
  unsigned lane_ = 0;
  bool ended_ = false;
  std::exception_ptr fault_;
};

inline constexpr unsigned char kPoison = 0xff;

/// A block's shared memory, and the rest of what an SM has.
struct alignas(1024) SharedMemory {
  unsigned char bytes[kMaxSharedBytes];

  void poison();
  /// Throws if a byte from `size` on is no longer poison.
  void check_past(unsigned size) const;
};

}  // namespace heddle::emulator
