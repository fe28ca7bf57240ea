#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

#include "core/matrix.hpp"
#include "core/program.hpp"
#include "heddle/error.hpp"
#include "kernels/abi/signals.hpp"

namespace heddle::detail {

struct Problem;
struct Arguments;

using Seconds = std::chrono::duration<double>;

/// Chunks of a multiple of this many lines get tiles that divide them, unless the pins forbid it.
inline constexpr std::int64_t kRoundChunk = 128;

/// All of a call's signals but its flags. A line is a row or a column, whichever chunks are of, and
/// a tile's side is its number of lines.
struct SignalRequest {
  abi::Signalling kind{};
  bool in_tiles = false;
  std::int32_t chunk = 0;
  std::int32_t pivot = 0;
  std::int32_t even_chunks = 0;  // If not 0, there are so many, and `chunk` is not used.
  std::int32_t paced = 0;        // Whether the chunks come more slowly than they are multiplied.

  /// Of a pair of sizes, the one that counts lines.
  template <class T>
  [[nodiscard]] T along(T rows, T columns) const {
    return kind.of_columns ? columns : rows;
  }
  [[nodiscard]] abi::Chunking chunks(const Problem& problem, std::int64_t side) const;
  /// Where the work should start.
  [[nodiscard]] std::int64_t first_line(const Problem& problem, std::int64_t side) const;
  /// The lines of each chunk but the last. 0 if they differ, or follow from the tile.
  [[nodiscard]] std::int64_t length(const Problem& problem) const;
  bool operator==(const SignalRequest&) const = default;
};

/// D and the other outputs, with their lines as rows.
Few<abi::Output, abi::SettleArguments::kOutputs> outputs_by_line(const Problem& problem,
                                                                 const Arguments& arguments,
                                                                 abi::Signalling kind);

// For flags that the host can address.
abi::u32 load_flag(const abi::u32* flag);
void set_on_host(const abi::Flags& flags, abi::u32 chunk);

/// One deadline for several waits on the host. It runs from the first that finds its flag missing.
class Patience {
 public:
  explicit Patience(Seconds deadline) : deadline_(deadline) {}
  /// False if the deadline passes first.
  bool await(const std::function<bool()>& ready);
  bool await(const abi::Flags& flags, abi::u32 chunk);

 private:
  Seconds deadline_;
  std::chrono::steady_clock::time_point end_{};
};

Error missing_chunks(const abi::Report& report);

}  // namespace heddle::detail
