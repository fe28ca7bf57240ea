#pragma once

#include "kernels/abi/base.hpp"
#include "kernels/abi/divisor.hpp"
#include "kernels/abi/schedule.hpp"

namespace heddle::abi {

/// What a kernel does with flags. It has code only for this.
struct Signalling {
  bool waits;
  bool announces;
  bool of_columns;  // Whether a chunk is a band of columns, not of rows.

  [[nodiscard]] constexpr bool any() const { return waits || announces; }
  constexpr bool operator==(const Signalling&) const = default;
};

/// Rows, or columns, cut into chunks.
class Chunking {
 public:
  static constexpr u32 kMostEvenChunks = 1 << 15;  // So that their square can be divided.

  /// The last may be short.
  static constexpr Chunking of_length(u32 lines, u32 length) {
    return {lines, ceil_div(lines, length), length, 0};
  }
  /// Chunk i starts at i * lines / count, so some are empty if there are too few lines.
  static constexpr Chunking even(u32 lines, u32 count) {
    return {lines, count, lines / count, lines % count};
  }

  [[nodiscard]] constexpr u32 count() const { return count_; }
  [[nodiscard]] constexpr u32 begin(u32 chunk) const {
    return min(chunk * length_ + by_count_.quotient(chunk * rest_), lines_);
  }
  [[nodiscard]] constexpr u32 end(u32 chunk) const { return begin(chunk + 1); }
  [[nodiscard]] constexpr u32 size(u32 chunk) const { return end(chunk) - begin(chunk); }
  [[nodiscard]] constexpr u32 at(u32 line) const {
    u32 chunk = by_longest_.quotient(line);
    while (end(chunk) <= line) ++chunk;
    return chunk;
  }

  /// Calls `visit(chunk, lines)` for each chunk that has some of a range of lines.
  constexpr void for_each(u32 first, u32 size, auto visit) const {
    for (u32 line = first; line < first + size;) {
      const u32 chunk = at(line);
      const u32 next = min(end(chunk), first + size);
      visit(chunk, next - line);
      line = next;
    }
  }

 private:
  constexpr Chunking(u32 lines, u32 count, u32 length, u32 rest)
      : lines_(lines),
        count_(count),
        length_(length),
        rest_(rest),
        by_count_(max(count, 1U)),
        by_longest_(max(length + min(rest, 1U), 1U)) {}

  u32 lines_;
  u32 count_;
  u32 length_;
  u32 rest_;
  Divisor by_count_;
  Divisor by_longest_;
};

struct Flags {
  static constexpr u32 kAnyLater = 0x7fff'ffff;

  u32* words;
  const u32* epoch;  // If not null, it holds the value.
  u32 value;
  u32 slack;  // How far past the value a flag may be: kAnyLater, or 0.

  [[nodiscard]] constexpr u32 wanted() const { return epoch != nullptr ? *epoch : value; }
  [[nodiscard]] constexpr bool accepts(u32 word, u32 wanted) const {
    return word - wanted <= slack;
  }
};

/// What the blocks of a launch share. This and its entries are zeros before and after every call.
struct Ledger {
  struct Entry {
    u64 stored;  // Lines, counted once for each warp and tile.
    u32 missed;
  };

  u64 deadline;  // Set by the first wait that finds a flag missing.
  u32 missed;    // Whether any chunk was.
};

struct Signals {
  Chunking chunks;
  Flags wait;
  Flags announce;
  Ledger* ledger;
  Ledger::Entry* entries;  // For each chunk.
  u64 patience;            // In ticks of the GPU's clock.
  u64 stores_per_line;
  Rotation rotation;
};

/// An output whose rows are cut into chunks. One that has joined those rows has a stride of 0.
struct Output {
  Tensor tensor;
  u32 columns;
  u32 batch;
  u32 element_bytes;
  u8 nan;  // Each byte of a NaN, or of an integer's -1.

  /// Gives every so many elements of a chunk that value.
  constexpr void spoil(const Chunking& chunks, u32 chunk, u32 first, u32 step) const {
    const u32 rows = tensor.row_stride == 0 ? 1 : chunks.size(chunk);
    const u64 size = u64{rows} * columns;
    for (u64 i = first; i < size * batch; i += step) {
      const auto matrix = static_cast<i64>(i / size);
      const auto row = static_cast<i64>(chunks.begin(chunk) + i % size / columns);
      const auto column = static_cast<i64>(i % columns);
      u8* to = tensor.at<u8>(matrix * element_bytes, row * element_bytes, column * element_bytes);
      for (u32 byte = 0; byte < element_bytes; ++byte) to[byte] = nan;
    }
  }
};

/// The chunks that a deadline has passed without.
struct Report {
  u32 missing;  // How many. It is written last.
  u32 first;
  float seconds;
};

/// In pinned host memory.
struct Mailbox {
  Report* report;
  u32* alarm;  // The device's one word that says that some mailbox is full.
};

inline constexpr u32 kSettleThreads = 256;

struct SettleArguments {
  static constexpr u32 kOutputs = 9;

  Signals signals;
  Output outputs[kOutputs];
  Mailbox mailbox;
  u32 first_chunk;
  float seconds;
};

/// Advances an epoch if there is one, and waits for a range of flags.
struct HelperArguments {
  u32* epoch;
  Flags flags;
  u32 first;
  u32 end;
  u32 waived;  // So many more are set if it gives up.
  float seconds;
  u64 patience;
  Mailbox mailbox;
};

}  // namespace heddle::abi
