#pragma once

// Chains of dependent GEMMs on many streams and devices at once, called one by one and as graphs.

#include <string>
#include <vector>

#include "heddle/device.hpp"

namespace heddle::harness {

inline constexpr int kMaxStreams = 1024;
inline constexpr int kMaxKernels = 65536;
inline constexpr int kMaxDevices = 1024;

struct ChainOptions {
  int streams = 1;
  int kernels = 12;
  int warmup = 3;
  int repeat = 25;
};

/// Each logical device of the CPU has a name of its own.
struct NamedDevice {
  std::string name;
  Device device;
};

struct CapturedKernel {
  int stream;
  int on_device;
  int overall;
};

struct ChainResult {
  std::string device;
  // From the release until all of the device's streams have ended.
  double eager_microseconds = 0;
  double replay_microseconds = 0;
  std::string fault{};  // Empty if every result of every round was right.
  std::vector<CapturedKernel> kernels{};
};

/// A thread for each device. Refuses more work than it could hold.
std::vector<ChainResult> run_chains(const std::vector<NamedDevice>& devices,
                                    const ChainOptions& options);

}  // namespace heddle::harness
