#pragma once

// What only HIP has. Where its headers are installed, a test holds these declarations against them.

#include <array>

#include "gpu/functions.hpp"

namespace heddle::detail::hip {

inline constexpr int kCopyAnyWay = 4;
inline constexpr int kHostMemory = 1, kDeviceMemory = 2, kManagedMemory = 3;
inline constexpr int kWallClockKilohertz = 10017;
inline constexpr std::uintptr_t kLegacyStream = 1, kPerThreadStream = 2;

/// The fields of hipDeviceProp_tR0600 that Heddle reads.
struct Properties {
  std::array<char, 288> name;
  std::size_t memory_bytes;
  std::array<int, 23> before_processors;
  int processors;
  std::array<int, 56> before_l2;
  int l2_bytes;  // Of one die.
  std::array<int, 135> before_architecture;
  std::array<char, 312> architecture;  // Such as "gfx942:sramecc+:xnack-".
};

struct PointerAttributes {
  int type;
  int device;
  std::array<void*, 3> rest;
};

// clang-format off
#define HEDDLE_HIP_FUNCTIONS(X)                                                                    \
  X(hipGetLastError, void)                                                                         \
  X(hipGetDevice, int*)                                                                            \
  X(hipSetDevice, int)                                                                             \
  X(hipDeviceGetAttribute, int*, int, int)                                                         \
  X(hipGetDevicePropertiesR0600, Properties*, int)                                                 \
  X(hipPointerGetAttributes, PointerAttributes*, const void*)                                      \
  X(hipMemcpyAsync, void*, const void*, std::size_t, int, gpu::StreamHandle)                       \
  X(hipMemcpy2DAsync, void*, std::size_t, const void*, std::size_t, std::size_t, std::size_t, int, \
    gpu::StreamHandle)                                                                             \
  X(hipStreamGetDevice, gpu::StreamHandle, int*)                                                   \
  X(hipModuleLaunchKernel, gpu::FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned,  \
    unsigned, unsigned, gpu::StreamHandle, const void**, void**)
// clang-format on

struct Version {
  int major;
  int minor;
  int patch;
};

struct Api final : gpu::Functions {
  /// Refuses a runtime from before HIP 6.3.
  Api();
  const Version version;
  const char* (*const hipGetErrorString)(int) = library["hipGetErrorString"];
  HEDDLE_HIP_FUNCTIONS(HEDDLE_IMPORT)

  [[nodiscard]] const char* explain(int status) const override;
};

/// Loads the runtime on first use, without starting it.
const Api& api();

/// Opens a library of the runtime's ROCm: `stem`.so.N, where N is `lead` below the runtime's major
/// version.
Library open_companion(std::string_view title, std::string_view stem, int lead);

/// Its type is 0 for memory that the runtime does not know.
PointerAttributes memory_at(const void* address);

std::unique_ptr<gpu::Driver> make_driver(int device, Target target);

}  // namespace heddle::detail::hip
