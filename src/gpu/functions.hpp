#pragma once

// The functions that CUDA's driver and HIP's runtime have in common, declared here so that Heddle
// builds with neither. Tests hold these declarations against the makers' headers.

#include <cstddef>
#include <cstdint>

#include "core/system.hpp"
#include "gpu/driver.hpp"

namespace heddle::detail::gpu {

inline constexpr int kSuccess = 0, kOutOfMemory = 2, kNoDevice = 100, kNotReady = 600;
inline constexpr unsigned kStreamNonBlocking = 1, kObjectNoSync = 1, kObjectMove = 1;
inline constexpr unsigned kPinnedPortable = 1, kPinnedMapped = 2;

// Heddle's name, CUDA's, HIP's, and the parameters. Each gives a status.
// clang-format off
#define HEDDLE_COMMON_FUNCTIONS(X)                                                                 \
  X(start, cuInit, hipInit, unsigned)                                                              \
  X(count_devices, cuDeviceGetCount, hipGetDeviceCount, int*)                                      \
  X(allocate, cuMemAlloc_v2, hipMalloc, void**, std::size_t)                                       \
  X(free, cuMemFree_v2, hipFree, void*)                                                            \
  X(allocate_in_order, cuMemAllocAsync, hipMallocAsync, void**, std::size_t, StreamHandle)         \
  X(free_in_order, cuMemFreeAsync, hipFreeAsync, void*, StreamHandle)                              \
  X(fill, cuMemsetD8Async, hipMemsetD8Async, void*, std::byte, std::size_t, StreamHandle)          \
  X(allocate_pinned, cuMemHostAlloc, hipHostMalloc, void**, std::size_t, unsigned)                 \
  X(free_pinned, cuMemFreeHost, hipHostFree, void*)                                                \
  X(set_words, cuMemsetD32Async, hipMemsetD32Async, void*, unsigned, std::size_t, StreamHandle)    \
  X(call_host, cuLaunchHostFunc, hipLaunchHostFunc, StreamHandle, void (*)(void*), void*)          \
  X(create_stream, cuStreamCreate, hipStreamCreateWithFlags, StreamHandle*, unsigned)              \
  X(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, StreamHandle)                            \
  X(synchronize_stream, cuStreamSynchronize, hipStreamSynchronize, StreamHandle)                   \
  X(wait, cuStreamWaitEvent, hipStreamWaitEvent, StreamHandle, EventHandle, unsigned)              \
  X(create_event, cuEventCreate, hipEventCreateWithFlags, EventHandle*, unsigned)                  \
  X(destroy_event, cuEventDestroy_v2, hipEventDestroy, EventHandle)                                \
  X(record, cuEventRecord, hipEventRecord, EventHandle, StreamHandle)                              \
  X(query, cuEventQuery, hipEventQuery, EventHandle)                                               \
  X(synchronize_event, cuEventSynchronize, hipEventSynchronize, EventHandle)                       \
  X(time_events, cuEventElapsedTime, hipEventElapsedTime, float*, EventHandle, EventHandle)        \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode,  \
    int*)                                                                                          \
  X(begin_capture, cuStreamBeginCapture_v2, hipStreamBeginCapture, StreamHandle, int)              \
  X(end_capture, cuStreamEndCapture, hipStreamEndCapture, StreamHandle, GraphHandle*)              \
  X(describe_capture, cuStreamGetCaptureInfo_v2, hipStreamGetCaptureInfo_v2, StreamHandle, int*,   \
    std::uint64_t*, GraphHandle*, void**, std::size_t*)                                            \
  X(instantiate, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, ReplayHandle*,         \
    GraphHandle, std::uint64_t)                                                                    \
  X(destroy_graph, cuGraphDestroy, hipGraphDestroy, GraphHandle)                                   \
  X(replay, cuGraphLaunch, hipGraphLaunch, ReplayHandle, StreamHandle)                             \
  X(destroy_replay, cuGraphExecDestroy, hipGraphExecDestroy, ReplayHandle)                         \
  X(create_object, cuUserObjectCreate, hipUserObjectCreate, void**, void*, void (*)(void*),        \
    unsigned, unsigned)                                                                            \
  X(retain_object, cuGraphRetainUserObject, hipGraphRetainUserObject, GraphHandle, void*,          \
    unsigned, unsigned)                                                                            \
  X(load_module, cuModuleLoadData, hipModuleLoadData, void**, const void*)                         \
  X(find_function, cuModuleGetFunction, hipModuleGetFunction, FunctionHandle*, void*, const char*)
// clang-format on

/// One maker's library. The maker's own struct adds the functions that differ.
class Functions {
  Maker maker_;

 public:
  Functions(Maker maker, Library library) : maker_(maker), library(std::move(library)) {}
  virtual ~Functions() = default;

  const Library library;
#define HEDDLE_IMPORT_EITHER(name, cuda, hip, ...) \
  int (*const name)(__VA_ARGS__) = library[maker_ == Maker::nvidia ? #cuda : #hip];
  HEDDLE_COMMON_FUNCTIONS(HEDDLE_IMPORT_EITHER)
#undef HEDDLE_IMPORT_EITHER

  /// "CUDA" or "HIP".
  [[nodiscard]] std::string_view title() const { return maker_ == Maker::nvidia ? "CUDA" : "HIP"; }
  /// Throws unless `status` is success. `doing` completes "CUDA failed to ...".
  void check(int status, std::string_view doing) const {
    if (status != kSuccess) raise(status, doing);
  }
  /// Starts the driver, and counts its GPUs. If there is none, the error says why.
  [[nodiscard]] int open() const;
  [[noreturn]] void refuse_forked() const;

 private:
  /// May be null.
  [[nodiscard]] virtual const char* explain(int status) const = 0;
  [[noreturn]] void raise(int status, std::string_view doing) const;
};

}  // namespace heddle::detail::gpu
