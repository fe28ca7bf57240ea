#pragma once

#include "kernels/abi/base.hpp"
#include "kernels/abi/epilogue.hpp"
#include "kernels/abi/packing.hpp"
#include "kernels/abi/schedule.hpp"
#include "kernels/abi/signals.hpp"
#include "kernels/abi/staged.hpp"

namespace heddle::abi::hopper {

inline constexpr u32 kWarpGroupThreads = 128;
inline constexpr u32 kConsumers = 2;  // Warp groups that multiply. One more loads.
inline constexpr u32 kThreads = (kConsumers + 1) * kWarpGroupThreads;
inline constexpr u32 kRegistersPerSm = 65536;
inline constexpr u32 kSharedBytesPerSm = 228 << 10;  // Of which the driver keeps 1 KB a block.

inline constexpr u32 kStageDepthBytes = 128;  // Along k, unless the weights are packed.
inline constexpr u32 kMmaDepthBytes = 32;
inline constexpr u32 kMmaRows = 64;

/// The widest swizzle, up to `limit`, whose lines tile `bytes`.
constexpr u32 widest_line(u32 bytes, u32 limit) {
  return bytes % limit == 0 ? limit : widest_line(bytes, limit / 2);
}

/// One stage of A or B in shared memory: `extent` rows of A, or columns of B, by depth(). K-major,
/// it is slabs of `extent` lines, one after another along k. MN-major, it is slabs of depth()
/// lines, side by side along the extent.
struct Operand {
  u32 extent;
  u32 element_bytes;
  bool k_major;
  u32 sharers;  // Blocks that need this tile. Each loads a part, and multicasts it.
  Grouping grouping = Grouping::none;  // Only if it cuts this operand.
  u32 depth_bytes = kStageDepthBytes;
  u32 k_per_element = 1;  // 2 for a byte of 4-bit values, and for a sparse one.

  [[nodiscard]] constexpr u32 depth() const { return depth_bytes / element_bytes * k_per_element; }
  [[nodiscard]] constexpr u32 bytes() const { return extent * depth_bytes; }
  [[nodiscard]] constexpr u32 line_bytes() const {
    return widest_line(k_major ? depth_bytes : extent * element_bytes, 128);
  }
  [[nodiscard]] constexpr u32 line_length() const { return line_bytes() / element_bytes; }
  [[nodiscard]] constexpr u32 slab_lines() const { return k_major ? extent : depth(); }
  [[nodiscard]] constexpr u32 slab_bytes() const { return slab_lines() * line_bytes(); }
  [[nodiscard]] constexpr Box box() const {
    // Where the stage itself takes the neighbouring bytes, fetching them twice costs 1.5%.
    const bool whole = !k_major && extent * element_bytes % 256 == 0;
    return {line_length(), slab_lines() / sharers, whole ? 128U : 256U};
  }

  /// The byte offset, before swizzling, of element `i` along the extent and `k` along k.
  [[nodiscard]] constexpr u32 offset(u32 i, u32 k) const {
    const u32 along = k_major ? k / k_per_element : i;
    const u32 line = k_major ? i : k;
    return along / line_length() * slab_bytes() + line * line_bytes() +
           along % line_length() * element_bytes;
  }
  constexpr bool operator==(const Operand&) const = default;
};

/// A stage's part of one of the Tables: for each span, an entry for each so many lines.
struct Excerpt {
  static constexpr u32 kOfA = 0, kOfB = 1, kOfPacked = 3, kCount = 5;  // As in Tables.

  u32 entry_bytes;  // 0 if there is no such table.
  u32 lines_per_entry;
  u32 entries;
  u32 spans;
  bool of_b;
  u32 offset;

  [[nodiscard]] constexpr u32 at(u32 span, u32 entry) const {
    return offset + (span * entries + entry) * entry_bytes;
  }
  [[nodiscard]] constexpr u32 end() const { return round_up(at(spans, 0), 16); }
};

/// Everything that a Hopper kernel is specialised on but its types and epilogue, and the layout of
/// shared memory that follows: stages, the staged tensors' slots, each stage's excerpts, and
/// barriers.
struct Config {
  Operand a;
  Operand b;
  StagedTensors staged;
  u32 stages;
  bool ping_pong;      // Consumers take whole tiles in turn, instead of half of every tile.
  bool swap;           // B is the instruction's left operand, so its rows are D's columns.
  bool defers_stores;  // A finished tile waits in registers, and leaves during the next main loop.
  u32 blocks;          // That fit on an SM. With 2, the next launch can set up while this one runs.
  Sharing sharing;
  u32 halves = 1;         // Of B. With a gate there are two, each with its tile and its sums.
  u32 widest_chunk = 64;  // In columns. The epilogue holds a chunk's values in registers.
  Signalling signalling{};
  bool promotes = false;  // Each stage's products start from zero, and are then added in true f32.
  Scalings scaling{};     // Those that vary along k are applied then.
  PackedOperand packing{};  // Such weights are the left operand.

  static constexpr u32 kConsumerWarps = kConsumers * 4;
  static constexpr u32 kBarrierBytes = 1024;
  static constexpr u32 kMaxStages = 16;
  static constexpr u32 kMaxSlots = 8;
  static constexpr u32 kMinStagingBytes = 2048;  // Per warp.

  [[nodiscard]] constexpr TileShape tile() const {
    return {a.extent, b.extent, b.sharers, a.sharers, a.depth(), sharing, a.grouping};
  }
  [[nodiscard]] constexpr bool grouped() const { return a.grouping != Grouping::none; }
  [[nodiscard]] constexpr Staged d() const { return staged.all[0]; }
  [[nodiscard]] constexpr Operand left() const { return swap ? b : a; }
  [[nodiscard]] constexpr Operand right() const { return swap ? a : b; }

  [[nodiscard]] constexpr u32 consumers_per_tile() const { return ping_pong ? 1 : kConsumers; }
  [[nodiscard]] constexpr u32 warps_per_tile() const { return 4 * consumers_per_tile(); }
  [[nodiscard]] constexpr u32 consumer_rows() const { return left().extent / consumers_per_tile(); }
  [[nodiscard]] constexpr u32 sums_per_thread() const {
    return halves * consumer_rows() * right().extent / kWarpGroupThreads;
  }

  /// Of k, in one wgmma.
  [[nodiscard]] constexpr u32 mma_depth() const {
    return kMmaDepthBytes / right().element_bytes * (packing.form == Form::sparse ? 2 : 1);
  }
  /// Whether a consumer works on each stage between its wgmmas, and so cannot keep any in flight.
  [[nodiscard]] constexpr bool steps_by_hand() const { return promotes || packing.any(); }

  [[nodiscard]] constexpr bool has_tables() const {
    return scaling.by_span() || packing.has_table();
  }
  [[nodiscard]] constexpr u32 spans() const { return ceil_div(a.depth(), scaling.span); }
  [[nodiscard]] constexpr Excerpt excerpt(u32 table) const {
    const bool packed = table >= Excerpt::kOfPacked;
    const bool of_b = packed ? packing.of_b : table != Excerpt::kOfA;
    const Scaling scales = packed ? Scaling::none : of_b ? scaling.b : scaling.a;
    const bool is_second = table != Excerpt::kOfA && table % 2 == 0;
    const bool used =
        (packed ? packing.has_table() : by_span(scales)) && (!is_second || (of_b && halves == 2));
    const u32 extent = of_b ? b.extent : a.extent;
    const u32 lines = scales == Scaling::blocks ? widest_line(extent, kSpan) : 1;
    return {!used                                    ? 0U
            : packed && packing.form == Form::sparse ? 8U
                                                     : 4U,
            lines,
            extent / lines,
            spans(),
            of_b,
            table == 0 ? 0 : excerpt(table - 1).end()};
  }
  [[nodiscard]] constexpr u32 excerpt_bytes() const {
    return has_tables() ? excerpt(Excerpt::kCount - 1).end() : 0;
  }
  /// Whether the right operand's scales differ from one column of a wgmma to the next.
  [[nodiscard]] constexpr bool scales_each_column() const {
    return scaling.swapped_if(swap).b == Scaling::lines;
  }

  /// Where k is split, any warp may be the one to finish its rows, and so announces them itself.
  [[nodiscard]] constexpr bool has_herald() const { return signalling.announces && !sharing.any(); }
  /// During the next main loop, which is safe only if that waits for no flag.
  [[nodiscard]] constexpr bool announces_late() const {
    return has_herald() && !ping_pong && !signalling.waits;
  }
  [[nodiscard]] constexpr bool may_defer() const {
    return !signalling.announces || announces_late();
  }

  /// Per thread, before the roles trade them.
  [[nodiscard]] constexpr u32 entry_registers() const {
    return kRegistersPerSm / blocks / kThreads / 8 * 8;
  }
  [[nodiscard]] constexpr u32 producer_registers() const {
    return blocks > 1 ? 32 : sharing.any() || grouped() || has_tables() ? 40 : 24;
  }
  /// The rest of the block's registers. Asking for more would block for ever.
  [[nodiscard]] constexpr u32 consumer_registers() const {
    return ((kConsumers + 1) * entry_registers() - producer_registers()) / kConsumers;
  }

  [[nodiscard]] constexpr u32 shared_limit() const { return kSharedBytesPerSm / blocks - 1024; }
  [[nodiscard]] constexpr u32 stage_bytes() const { return a.bytes() + halves * b.bytes(); }
  [[nodiscard]] constexpr u32 max_stages() const {
    const u32 staging = max(two_slots_each(16), +kMinStagingBytes);
    const u32 room = shared_limit() - kBarrierBytes - kConsumerWarps * staging;
    return min(room / (stage_bytes() + excerpt_bytes()), kMaxStages);
  }
  [[nodiscard]] constexpr u32 staging_offset() const { return stages * stage_bytes(); }
  [[nodiscard]] constexpr u32 staging_room() const {
    return (shared_limit() - kBarrierBytes - staging_offset() - stages * excerpt_bytes()) /
           kConsumerWarps;
  }

  /// What a warp needs at least, for chunks of so many columns.
  [[nodiscard]] constexpr u32 two_slots_each(u32 columns) const {
    return 2 * kWarpRows * columns * staged.bytes();
  }
  [[nodiscard]] constexpr u32 chunk_columns() const {
    u32 columns = widest_line(right().extent, min(128 / staged.widest_element(), widest_chunk));
    while (two_slots_each(columns) > staging_room()) columns /= 2;
    return columns;
  }
  /// Of each warp, in a tile.
  [[nodiscard]] constexpr u32 chunks() const {
    return consumer_rows() / kMmaRows * right().extent / chunk_columns();
  }
  [[nodiscard]] constexpr Granule granule() const {
    return swap ? Granule{chunk_columns(), kWarpRows} : Granule{kWarpRows, chunk_columns()};
  }

  /// Spare room goes to the inputs, if there are any: a warp waits for a load, but not for a store.
  [[nodiscard]] constexpr u32 store_slots() const {
    const u32 room = staging_room() / (kWarpRows * chunk_columns());
    return staged.inputs > 0 ? 2 : min(room / staged.bytes(), +kMaxSlots);
  }
  [[nodiscard]] constexpr u32 load_slots() const {
    const u32 stored = staged.bytes(staged.outputs);
    const u32 room = staging_room() / (kWarpRows * chunk_columns()) - store_slots() * stored;
    return staged.inputs == 0 ? 0
                              : min(room / (staged.bytes() - stored), min(chunks(), +kMaxSlots));
  }
  /// Where the rings of the first `tensors` end.
  [[nodiscard]] constexpr u32 rings_end(u32 tensors) const {
    const u32 stored = staged.bytes(min<u32>(tensors, staged.outputs));
    const u32 bytes = store_slots() * stored + load_slots() * (staged.bytes(tensors) - stored);
    return staging_offset() + kConsumerWarps * kWarpRows * chunk_columns() * bytes;
  }
  /// Whether a staged tensor is contiguous along the instruction's rows, not its columns.
  [[nodiscard]] constexpr bool transposes(u32 tensor) const {
    return swap == staged.all[tensor].row_major;
  }
  [[nodiscard]] constexpr SlotRing slot_ring(u32 tensor) const {
    return {staged.all[tensor], transposes(tensor), chunk_columns(),
            tensor < staged.outputs ? store_slots() : load_slots(), rings_end(tensor)};
  }

  [[nodiscard]] constexpr u32 excerpts_offset() const { return rings_end(staged.count()); }
  [[nodiscard]] constexpr u32 barrier_offset() const {
    return excerpts_offset() + stages * excerpt_bytes();
  }
  [[nodiscard]] constexpr u32 shared_bytes() const { return barrier_offset() + kBarrierBytes; }
  constexpr bool operator==(const Config&) const = default;
};

/// The driver's description of a tensor for TMA.
struct alignas(64) TensorMap {
  u8 bytes[128];
};

/// How soon L2 gives up what is written. The values are the hardware's.
enum class Eviction : u64 { normal = 0x1000'0000'0000'0000, first = 0x12f0'0000'0000'0000 };

/// Where A or B comes from.
struct Input {
  TensorMap maps[2];  // The second is for a shorter box at the edge of a k-major matrix.
  Tensor lines;       // What the maps describe.
  u32 head_start;     // Steps to prefetch.
};

/// In a kernel's parameters, these are followed by a gate's second Input, the maps of the staged
/// tensors other than D, the Tables, the Segments, the Signals, and the epilogue's own.
struct Arguments {
  Input a;  // m x k
  Input b;  // n x k: transposed, so that one loader serves both
  TensorMap d_map;
  Eviction d_eviction;
  Schedule schedule;
  u32 first_wave;              // Blocks whose first steps are prefetched,
  bool first_half_serves_all;  // and whether half of them do that for all.
  u32 handover;  // Steps that a block has yet to load when it lets the next launch start.
  Partials partials;
  Tensor d;
};

}  // namespace heddle::abi::hopper
