#pragma once

// The part of the CUDA driver that Heddle calls, declared here so that it builds with no CUDA. A
// test holds these declarations against cuda.h.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/system.hpp"
#include "gpu/driver.hpp"

namespace heddle::detail::cuda {

inline constexpr const char* kDriverFile = "libcuda.so.1";

inline constexpr int kSuccess = 0, kOutOfMemory = 2, kNotReady = 600;
inline constexpr int kClockKilohertz = 13, kProcessorCount = 16, kL2Bytes = 38;
inline constexpr int kCapabilityMajor = 75, kCapabilityMinor = 76;
inline constexpr int kPointerMemoryType = 2, kPointerDeviceOrdinal = 9, kDeviceMemory = 2;
inline constexpr int kFunctionRegisters = 4, kFunctionMaxSharedBytes = 8;
inline constexpr int kLaunchCluster = 4, kLaunchDependent = 6;
inline constexpr int kCaptureThreadLocal = 1, kCaptureRelaxed = 2, kCaptureActive = 1;
inline constexpr int kMapU16 = 1, kMapU32 = 2, kMapPromote256 = 3;
inline constexpr int kSwizzle32 = 1, kSwizzle64 = 2, kSwizzle128 = 3;
inline constexpr unsigned kStreamNonBlocking = 1, kObjectNoSync = 1, kObjectMove = 1;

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
  X(cuInit, unsigned)                                                                              \
  X(cuGetErrorString, int, const char**)                                                           \
  X(cuDeviceGetCount, int*)                                                                        \
  X(cuDeviceGet, int*, int)                                                                        \
  X(cuDeviceGetName, char*, int, int)                                                              \
  X(cuDeviceGetAttribute, int*, int, int)                                                          \
  X(cuDeviceTotalMem_v2, std::size_t*, int)                                                        \
  X(cuDevicePrimaryCtxRetain, void**, int)                                                         \
  X(cuCtxGetCurrent, void**)                                                                       \
  X(cuCtxPushCurrent_v2, void*)                                                                    \
  X(cuCtxPopCurrent_v2, void**)                                                                    \
  X(cuPointerGetAttributes, unsigned, int*, void**, const void*)                                   \
  X(cuMemAlloc_v2, void**, std::size_t)                                                            \
  X(cuMemFree_v2, void*)                                                                           \
  X(cuMemAllocAsync, void**, std::size_t, gpu::StreamHandle)                                       \
  X(cuMemFreeAsync, void*, gpu::StreamHandle)                                                      \
  X(cuMemcpyAsync, void*, const void*, std::size_t, gpu::StreamHandle)                             \
  X(cuMemsetD8Async, void*, std::byte, std::size_t, gpu::StreamHandle)                             \
  X(cuStreamCreate, gpu::StreamHandle*, unsigned)                                                  \
  X(cuStreamDestroy_v2, gpu::StreamHandle)                                                         \
  X(cuStreamGetCtx, gpu::StreamHandle, void**)                                                     \
  X(cuStreamGetId, gpu::StreamHandle, std::uint64_t*)                                              \
  X(cuStreamSynchronize, gpu::StreamHandle)                                                        \
  X(cuStreamWaitEvent, gpu::StreamHandle, gpu::EventHandle, unsigned)                              \
  X(cuEventCreate, gpu::EventHandle*, unsigned)                                                    \
  X(cuEventDestroy_v2, gpu::EventHandle)                                                           \
  X(cuEventRecord, gpu::EventHandle, gpu::StreamHandle)                                            \
  X(cuEventQuery, gpu::EventHandle)                                                                \
  X(cuEventSynchronize, gpu::EventHandle)                                                          \
  X(cuEventElapsedTime, float*, gpu::EventHandle, gpu::EventHandle)                                \
  X(cuThreadExchangeStreamCaptureMode, int*)                                                       \
  X(cuStreamBeginCapture_v2, gpu::StreamHandle, int)                                               \
  X(cuStreamEndCapture, gpu::StreamHandle, gpu::GraphHandle*)                                      \
  X(cuStreamGetCaptureInfo_v2, gpu::StreamHandle, int*, std::uint64_t*, gpu::GraphHandle*,         \
    void**, std::size_t*)                                                                          \
  X(cuGraphInstantiateWithFlags, gpu::ReplayHandle*, gpu::GraphHandle, std::uint64_t)              \
  X(cuGraphDestroy, gpu::GraphHandle)                                                              \
  X(cuGraphLaunch, gpu::ReplayHandle, gpu::StreamHandle)                                           \
  X(cuGraphExecDestroy, gpu::ReplayHandle)                                                         \
  X(cuUserObjectCreate, void**, void*, void (*)(void*), unsigned, unsigned)                        \
  X(cuGraphRetainUserObject, gpu::GraphHandle, void*, unsigned, unsigned)                          \
  X(cuModuleLoadData, void**, const void*)                                                         \
  X(cuModuleGetFunction, gpu::FunctionHandle*, void*, const char*)                                 \
  X(cuFuncGetAttribute, int*, int, gpu::FunctionHandle)                                            \
  X(cuFuncSetAttribute, gpu::FunctionHandle, int, int)                                             \
  X(cuLaunchKernelEx, const LaunchConfig*, gpu::FunctionHandle, const void**, void**)              \
  X(cuTensorMapEncodeTiled, abi::hopper::TensorMap*, int, unsigned, const void*,                   \
    const std::int64_t*, const std::int64_t*, const unsigned*, const unsigned*, int, int, int, int)
// clang-format on

struct Api {
  Library library{"the NVIDIA driver", {kDriverFile}};
  HEDDLE_CUDA_FUNCTIONS(HEDDLE_IMPORT)

  /// Throws unless `status` is success. `doing` completes "CUDA failed to ...".
  void check(int status, std::string_view doing) const {
    if (status != kSuccess) raise(status, doing);
  }
  [[noreturn]] void raise(int status, std::string_view doing) const;
};

/// Loads the driver on first use, without starting it.
const Api& api();

}  // namespace heddle::detail::cuda
