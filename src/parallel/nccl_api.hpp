#pragma once

// What Heddle uses of NCCL. RCCL has the same names and values.

#include <cstddef>

#include "core/system.hpp"

namespace heddle::detail::nccl {

inline constexpr int kSuccess = 0;
inline constexpr int kInProgress = 7;
inline constexpr int kUint8 = 1;

struct Api {
  Library library;
  HEDDLE_IMPORT(ncclCommCount, void* communicator, int* count)
  HEDDLE_IMPORT(ncclCommUserRank, void* communicator, int* rank)
  HEDDLE_IMPORT(ncclCommCuDevice, void* communicator, int* device)
  HEDDLE_IMPORT(ncclCommGetAsyncError, void* communicator, int* status)
  HEDDLE_IMPORT(ncclGroupStart, void)
  HEDDLE_IMPORT(ncclGroupEnd, void)
  HEDDLE_IMPORT(ncclSend, const void* data, std::size_t count, int type, int peer,
                void* communicator, void* stream)
  HEDDLE_IMPORT(ncclRecv, void* data, std::size_t count, int type, int peer, void* communicator,
                void* stream)
  const char* (*const ncclGetErrorString)(int status) = library["ncclGetErrorString"];
};

}  // namespace heddle::detail::nccl
