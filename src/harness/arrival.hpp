#pragma once

// A GEMM whose A arrives from pinned host memory, chunk by chunk, while it runs.

#include <optional>
#include <string>

#include "harness/race.hpp"

namespace heddle::harness {

struct ArrivalOptions {
  std::optional<int> chunk;  // In rows.
  int pivot = 0;
  int delay_microseconds = 0;  // Before each chunk.
};

struct ArrivalResult {
  Row row;
  Config config;
  std::int64_t chunk;
  std::int64_t chunks;
  std::int64_t pivot;
  // In microseconds.
  double copy;
  double gemm;
  double serial;
  double overlapped;
  // How many times as long as a plain GEMM, with every flag already set.
  double waiting_cost;
  double announcing_cost;
  std::string fault;  // Empty if the overlapped result was right.
};

ArrivalResult race_arrival(Track& track, const Row& row, const ArrivalOptions& options);

}  // namespace heddle::harness
