#pragma once

#include "kernels/abi/base.hpp"
#include "kernels/abi/epilogue.hpp"
#include "kernels/abi/packing.hpp"
#include "kernels/abi/schedule.hpp"
#include "kernels/abi/signals.hpp"

namespace heddle::abi::portable {

// Every size here is a power of two. So a thread's part of an index and the loop's constant part
// share no bits, and each can be turned into an offset by itself.

/// What one warp multiplies at a time.
struct Instruction {
  u32 lanes;
  u32 rows;
  u32 columns;
  u32 depth_bytes;

  [[nodiscard]] constexpr u32 sums_per_lane() const { return rows * columns / lanes; }
  constexpr bool operator==(const Instruction&) const = default;
};

inline constexpr Instruction kMmaSync{32, 16, 16, 32};
inline constexpr Instruction kFma{32, 16, 32, 4};
inline constexpr Instruction kDot{32, 4, 8, 16};
inline constexpr Instruction kMfma{64, 16, 16, 64};

/// In A or B: `i` along m or n, and `k`.
struct Place {
  u32 i;
  u32 k;
};

/// How the operands' pieces get from global to shared memory.
enum class Transfer : u8 { async, registers };

/// One stage of A or B: `extent` rows of A, or columns of B, by `depth` along k.
struct Operand {
  u32 extent;
  u32 depth;
  u32 element_bytes;   // In the stage.
  bool k_major;        // In global memory.
  bool stage_k_major;  // In shared memory.
  bool contiguous;     // Whether the elements of a line in global memory follow one another.
  u32 piece_bytes;     // What a thread loads at once.
  bool ragged;  // Whether pieces, then of 16 bytes, may start anywhere and pass a line's end.
  u32 stored_bytes = element_bytes;  // Of an element in global memory. If fewer, it is widened.
  u32 packed_depth = 0;              // The k in a piece, if it is packed.

  [[nodiscard]] constexpr u32 bytes() const { return extent * depth * element_bytes; }
  [[nodiscard]] constexpr u32 pieces() const { return extent * depth / piece_elements(); }
  [[nodiscard]] constexpr u32 piece_elements() const {
    return packed_depth != 0 ? packed_depth : piece_bytes / stored_bytes;
  }
  [[nodiscard]] constexpr bool widens() const { return stored_bytes != element_bytes; }
  [[nodiscard]] constexpr bool transposes() const { return k_major != stage_k_major; }

  /// Where a piece starts. Neighbouring pieces follow a line of global memory. If that crosses the
  /// stage's lines, they do so only for one 32-byte sector, so that their stores reach every bank.
  [[nodiscard]] constexpr Place place_of(u32 piece) const {
    const u32 lines = k_major ? extent : depth;
    const u32 run = min(pieces() / lines, transposes() ? 32 / piece_bytes : pieces());
    const u32 line = piece / run % lines;
    const u32 along = (piece / run / lines * run + piece % run) * piece_elements();
    return k_major ? Place{line, along} : Place{along, line};
  }

  /// The stage is slabs side by side, whose swizzled lines have up to 128 bytes.
  [[nodiscard]] constexpr u32 offset(Place at) const {
    const u32 width = min((stage_k_major ? depth : extent) * element_bytes, 128U);
    const u32 lines = stage_k_major ? extent : depth;
    const u32 along = (stage_k_major ? at.k : at.i) * element_bytes;
    u32 line = stage_k_major ? at.i : at.k;
    // Lanes read f64 as 32 bytes of each of four lines, which must then be two lines apart.
    if (element_bytes == 8) line = line / 8 * 8 + line % 4 * 2 + line / 4 % 2;
    return swizzled((along / width * lines + line) * width + along % width, width);
  }
  constexpr bool operator==(const Operand&) const = default;
};

/// Everything that a portable kernel is specialised on but its types and epilogue.
struct Config {
  Instruction instruction;
  Operand a;
  Operand b;
  Transfer transfer;
  u32 warps_m;
  u32 warps_n;
  u32 stages;
  u32 store_run;   // Sums that a lane stores at once.
  bool ping_pong;  // Two groups of warps take turns: one multiplies while the other loads.
  bool swap;       // B is the instruction's left operand, so its rows are D's columns.
  Sharing sharing;
  u32 halves = 1;  // Of B. With a gate there are two, each with its tile and its sums.
  Signalling signalling{};
  Scalings scaling{};
  Grouping grouping = Grouping::none;
  PackedOperand packing{};
  bool stays_sparse = false;  // Whether the instruction takes it so, as its right operand.

  [[nodiscard]] constexpr TileShape tile() const {
    return {a.extent, b.extent, 1, 1, a.depth, sharing, grouping};
  }
  [[nodiscard]] constexpr u32 warps() const { return warps_m * warps_n; }
  [[nodiscard]] constexpr u32 threads() const { return warps() * instruction.lanes; }

  [[nodiscard]] constexpr Operand left() const { return swap ? b : a; }
  [[nodiscard]] constexpr Operand right() const { return swap ? a : b; }
  [[nodiscard]] constexpr u32 warps_down() const { return swap ? warps_n : warps_m; }
  [[nodiscard]] constexpr u32 warps_across() const { return swap ? warps_m : warps_n; }
  /// A warp's part of the tile, in instructions.
  [[nodiscard]] constexpr u32 blocks_down() const {
    return left().extent / warps_down() / instruction.rows;
  }
  [[nodiscard]] constexpr u32 blocks_across() const {
    return right().extent / warps_across() / instruction.columns;
  }
  /// The blocks in a row that the epilogue takes at once. More than 16 sums would not leave
  /// registers for their addresses.
  [[nodiscard]] constexpr u32 blocks_at_once() const {
    return min(blocks_across(), 16 / instruction.sums_per_lane());
  }
  [[nodiscard]] constexpr Granule granule() const {
    const u32 width = blocks_at_once() * instruction.columns;
    return swap ? Granule{width, instruction.rows} : Granule{instruction.rows, width};
  }
  /// A stage along k, in instructions.
  [[nodiscard]] constexpr u32 slices() const {
    return a.depth * a.element_bytes / instruction.depth_bytes;
  }

  [[nodiscard]] constexpr u32 stage_bytes() const { return a.bytes() + halves * b.bytes(); }
  [[nodiscard]] constexpr u32 shared_bytes() const { return stages * stage_bytes(); }
  constexpr bool operator==(const Config&) const = default;
};

/// In a kernel's parameters, the Tables, the Segments, the Signals and the epilogue's own
/// follow these.
struct Arguments {
  Tensor a;           // m x k
  Tensor b;           // n x k: transposed, so that one loader serves both
  Tensor up;          // B's second half, if there are two.
  const void* a_end;  // Of the memory that A spans.
  const void* b_end;
  const void* up_end;
  Schedule schedule;
  u32 dies;
  Partials partials;
  Tensor d;
};

}  // namespace heddle::abi::portable
