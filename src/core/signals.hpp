#pragma once

#include <cstdint>

#include "core/matrix.hpp"
#include "core/program.hpp"
#include "kernels/abi/signals.hpp"

namespace heddle::detail {

struct Problem;
struct Arguments;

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

}  // namespace heddle::detail
