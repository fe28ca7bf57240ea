#pragma once

// The instructions that have files of their own.

#include "tests/emulator/nvidia/cluster.hpp"

namespace heddle::emulator {

// barriers.cpp
void init_barrier(Cluster& cluster, const Use& use);
void arrive_at_barrier(Cluster& cluster, const Use& use);
void arrive_after_copies(Cluster& cluster, const Use& use);
void wait_at_barrier(Cluster& cluster, const Use& use);
void test_barrier(Cluster& cluster, const Use& use);
void send(Cluster& cluster, const Use& use);
/// For a copy that has landed.
void count_bytes(Cluster& cluster, u32 barrier, u32 bytes);

// tma.cpp
void load_box(Cluster& cluster, const Use& use);
void store_box(Cluster& cluster, const Use& use);

// matrices.cpp
void load_matrices(Cluster& cluster, const Use& use);
void store_matrices(Cluster& cluster, const Use& use);
void mma(Cluster& cluster, const Use& use);
void wgmma(Cluster& cluster, const Use& use);

}  // namespace heddle::emulator
