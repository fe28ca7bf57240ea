#pragma once

// The state of an emulated machine with several AMD GPUs, or one of NVIDIA's.

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "cpu/tape.hpp"
#include "tests/emulator/lanes.hpp"

namespace heddle::emulator {

using detail::cpu::Tape;
using detail::cpu::Task;

inline constexpr int kOk = 0, kInvalidValue = 1, kOutOfMemory = 2, kInvalidDevice = 101;
inline constexpr int kNoBinaryForGpu = 209, kInvalidHandle = 400, kNotReady = 600;
inline constexpr int kLaunchFailure = 719, kForbiddenInCapture = 900, kCaptureIsolation = 905;

struct Model {
  std::string_view architecture;
  int processors;
  unsigned shared_bytes;
};

/// HIP sees those before kHopper. Heddle has no kernels for gfx1100.
inline constexpr std::array<Model, 5> kGpus{{{"gfx942", 114, 64 << 10},
                                             {"gfx90a", 16, 64 << 10},
                                             {"gfx950", 64, 160 << 10},
                                             {"gfx1100", 48, 64 << 10},
                                             {"sm_90a", 32, 227 << 10}}};
inline constexpr int kHopper = 4;
inline constexpr std::size_t kMemoryBytes = std::size_t{2} << 30;
inline constexpr int kCacheBytes = 1 << 16;

inline const char* explain(int status) {
  return status == kOutOfMemory ? "out of memory" : "the emulator refused";
}

/// The kernel cache goes by a compiler's version, so its last part is this number below 100,000,
/// which follows what kernels are compiled with.
int builtins_version();

/// In the form of hipRuntimeGetVersion: 7.0, unless EMULATED_HIP_VERSION gives another.
int hip_version();

/// Of the calling thread.
struct ThreadState {
  int device = 0;
  int capture_mode = 0;
  int captures = 0;

  /// Whether a call that could block is refused now.
  [[nodiscard]] bool forbids_blocking() const { return captures > 0 && capture_mode != 2; }
};
ThreadState& this_thread();

struct Stream;

struct Graph {
  std::uint64_t id;
  std::shared_ptr<Tape> tape = std::make_shared<Tape>();
  std::vector<std::shared_ptr<void>> objects;
  std::vector<Stream*> streams;  // Of each lane, while it is captured.
};

/// Its work runs later, on a thread of its own.
struct Stream {
  explicit Stream(int device) : device(device) {}

  /// The default streams are of the current device.
  static Stream& of(Stream* handle);
  /// Refuses a stream that is not of the current device.
  static int enqueue(Stream* handle, Task task);

  static inline std::atomic<std::uint64_t> made = 0;

  const int device;
  const std::uint64_t id = ++made;
  std::mutex mutex;
  Graph* capture = nullptr;
  std::size_t lane = 0;
  detail::cpu::Worker worker;
};

struct Function {
  const Kernel& kernel;
  int device;
  int registers;  // As many as the bounds of its launch allow.
};

int launch(const Function& function, Grid grid, const char* argument, Stream* stream);

inline constexpr int kPageable = -1, kPinned = -2;

/// The device whose memory holds `address`, or else one of those two.
int owner_of(const void* address);

}  // namespace heddle::emulator
