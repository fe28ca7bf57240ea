#pragma once

// What only CUDA has, of its driver and of NVRTC. A test holds these declarations against its
// headers.

#include <array>

#include "gpu/functions.hpp"

namespace heddle::detail::cuda {

inline constexpr const char* kDriverFile = "libcuda.so.1";

inline constexpr int kClockKilohertz = 13, kProcessorCount = 16, kL2Bytes = 38;
inline constexpr int kCapabilityMajor = 75, kCapabilityMinor = 76;
inline constexpr int kPointerMemoryType = 2, kPointerDeviceOrdinal = 9;
inline constexpr int kHostMemory = 1, kDeviceMemory = 2;
inline constexpr int kFunctionRegisters = 4, kFunctionMaxSharedBytes = 8;
inline constexpr int kLaunchCluster = 4, kLaunchDependent = 6;
inline constexpr int kMapU8 = 0, kMapU16 = 1, kMapU32 = 2, kMapTf32 = 11, kMapPromote128 = 2,
                     kMapPromote256 = 3;
inline constexpr int kSwizzleNone = 0, kSwizzle32 = 1, kSwizzle64 = 2, kSwizzle128 = 3;

struct LaunchAttribute {
  int id;
  alignas(8) std::array<unsigned, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  gpu::StreamHandle stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

// clang-format off
#define HEDDLE_CUDA_FUNCTIONS(X)                                                                   \
  X(cuGetErrorString, int, const char**)                                                           \
  X(cuDeviceGet, int*, int)                                                                        \
  X(cuDeviceGetName, char*, int, int)                                                              \
  X(cuDeviceGetAttribute, int*, int, int)                                                          \
  X(cuDeviceTotalMem_v2, std::size_t*, int)                                                        \
  X(cuDevicePrimaryCtxRetain, void**, int)                                                         \
  X(cuCtxGetCurrent, void**)                                                                       \
  X(cuCtxPushCurrent_v2, void*)                                                                    \
  X(cuCtxPopCurrent_v2, void**)                                                                    \
  X(cuPointerGetAttributes, unsigned, int*, void**, const void*)                                   \
  X(cuMemcpyAsync, void*, const void*, std::size_t, gpu::StreamHandle)                             \
  X(cuStreamWriteValue32_v2, gpu::StreamHandle, void*, unsigned, unsigned)                         \
  X(cuStreamGetCtx, gpu::StreamHandle, void**)                                                     \
  X(cuStreamGetId, gpu::StreamHandle, std::uint64_t*)                                              \
  X(cuFuncGetAttribute, int*, int, gpu::FunctionHandle)                                            \
  X(cuFuncSetAttribute, gpu::FunctionHandle, int, int)                                             \
  X(cuLaunchKernelEx, const LaunchConfig*, gpu::FunctionHandle, const void**, void**)              \
  X(cuTensorMapEncodeTiled, abi::hopper::TensorMap*, int, unsigned, const void*,                   \
    const std::int64_t*, const std::int64_t*, const unsigned*, const unsigned*, int, int, int, int)

#define HEDDLE_NVRTC_FUNCTIONS(X)                                                                  \
  X(nvrtcVersion, int*, int*)                                                                      \
  X(nvrtcGetNumSupportedArchs, int*)                                                               \
  X(nvrtcGetSupportedArchs, int*)
// clang-format on

struct Api final : gpu::Functions {
  /// Refuses a driver from before CUDA 12.
  Api();
  HEDDLE_CUDA_FUNCTIONS(HEDDLE_IMPORT)

  [[nodiscard]] const char* explain(int status) const override;
};

struct NvrtcApi {
  const Library& library;
  HEDDLE_NVRTC_FUNCTIONS(HEDDLE_IMPORT)
};

/// Loads the driver on first use, without starting it.
const Api& api();

struct MemoryKind {
  int type;  // 0 for memory that the driver does not know.
  int ordinal;
};
MemoryKind memory_at(const void* address);

/// Drives one `CUdevice` through its primary context, which is made on first use.
std::unique_ptr<gpu::Driver> make_driver(int device, Target target);

}  // namespace heddle::detail::cuda
