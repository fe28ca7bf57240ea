#pragma once

// The part of NVRTC that Heddle calls. A test holds these declarations against nvrtc.h.

#include <cstddef>

#include "core/system.hpp"

namespace heddle::detail::cuda {

#define HEDDLE_NVRTC_FUNCTIONS(X)                                                  \
  X(nvrtcVersion, int*, int*)                                                      \
  X(nvrtcCreateProgram, void**, const char*, const char*, int, const char* const*, \
    const char* const*)                                                            \
  X(nvrtcDestroyProgram, void**)                                                   \
  X(nvrtcCompileProgram, void*, int, const char* const*)                           \
  X(nvrtcGetProgramLogSize, void*, std::size_t*)                                   \
  X(nvrtcGetProgramLog, void*, char*)                                              \
  X(nvrtcGetCUBINSize, void*, std::size_t*)                                        \
  X(nvrtcGetCUBIN, void*, char*)

struct NvrtcApi {
  Library library{"NVRTC, the compiler of Heddle's GPU kernels,",
                  {"libnvrtc.so.13", "libnvrtc.so.12", "/usr/local/cuda/lib64/libnvrtc.so"}};
  HEDDLE_NVRTC_FUNCTIONS(HEDDLE_IMPORT)
};

}  // namespace heddle::detail::cuda
