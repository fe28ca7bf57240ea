#pragma once

// What a program needs of NCCL's header to make a communicator and end it.

#include <array>

struct ncclComm;
using ncclComm_t = ncclComm*;

struct ncclUniqueId {
  std::array<char, 128> internal;
};

inline constexpr int ncclSuccess = 0;

extern "C" {
int ncclGetUniqueId(ncclUniqueId* id);
int ncclCommInitRank(ncclComm_t* communicator, int size, ncclUniqueId id, int rank);
int ncclCommAbort(ncclComm_t communicator);
int ncclCommDestroy(ncclComm_t communicator);
}
