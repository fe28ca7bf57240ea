#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>

#include "heddle/export.hpp"
#include "heddle/stream.hpp"

namespace heddle {

/// A flag for each chunk, in the device's memory or in pinned host memory. One is ready when
/// `int32_t(flag - value) >= 0`, so a value that grows with each use needs no reset.
struct Flags {
  std::span<std::uint32_t> words{};
  std::uint32_t value = 1;
  /// If not null, this word holds the value instead, and is read in the stream's order.
  const std::uint32_t* epoch = nullptr;
};

/// What a chunk is a band of: rows of A and D, or columns of B and D.
enum class Along { rows, columns };

/// Lets a GEMM start before its input has arrived, and announce its output chunk by chunk.
struct Signals {
  /// Nothing of a chunk is read before its flag is ready.
  std::optional<Flags> wait{};
  /// A chunk's flag is set to the value once all of it is stored and visible.
  std::optional<Flags> announce{};
  /// Rows or columns in a chunk. The last may be short.
  std::int64_t chunk = 0;
  /// The work starts at this chunk, and wraps around. Flag c always guards chunk c.
  std::int64_t pivot = 0;
  Along along = Along::rows;
  /// Makes `chunk` and `pivot` count the plan's tiles.
  bool in_tiles = false;
};

/// Sets a chunk's flag to the value, once the stream's earlier work is done.
HEDDLE_API void set_flag(const Flags& flags, std::int64_t chunk, Stream& stream);
/// Makes the stream's later work wait until a chunk's flag is ready, or the deadline has passed.
HEDDLE_API void await_flag(const Flags& flags, std::int64_t chunk, Stream& stream);
/// Adds 1 to an epoch, in the stream's order.
HEDDLE_API void advance_epoch(std::uint32_t* epoch, Stream& stream);

// The same from the host. These block, and wait for no stream.
HEDDLE_API void set_flag(const Flags& flags, std::int64_t chunk);
HEDDLE_API void await_flag(const Flags& flags, std::int64_t chunk);

/// For the whole process: how long each later call may wait for its flags, and how long a replay
/// with calls across ranks may take. It is 60 s at first.
HEDDLE_API void set_deadline(std::chrono::duration<double> deadline);

}  // namespace heddle
