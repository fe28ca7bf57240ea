#pragma once

// The main loop's first seam: how one stage of an operand gets into shared memory.

#include "kernels/abi/hopper.hpp"
#include "kernels/arch/nvidia/tma.cuh"
#include "kernels/common/scheduler.cuh"

namespace heddle::kernel::hopper {

using namespace abi::hopper;

/// The rows of A, or columns of B, that one tile needs. Those past the matrix's edge are left as
/// they are in the stage, and go into sums outside D: TMA fills in zeros slower than it loads.
/// Where a group of rows ends, its box is loaded whole, and the surplus goes into such sums too.
///
/// For groups of k, the map has a matrix of one stage's lines for each k, which starts there. A box
/// that starts before its matrix gets zeros, so a group's last step takes nothing from the next.
template <Operand O>
class Panel {
 public:
  static void prefetch_maps(const Input& input, u32 extent) {
    prefetch_map(input.maps[0]);
    if (O.k_major && extent % kLines != 0) prefetch_map(input.maps[1]);
  }

  /// For the producer's lane. It sets the pace of small tiles, so a step must need little
  /// arithmetic.
  Panel(const Input& input, u32 batch, Range extent, Range k)
      : input_(input),
        at_edge_(kept(O.k_major && !kWholeBoxes && extent.size - line() < kLines ? 1 : 0)),
        batch_(kept(input.lines.batch_stride == 0 ? 0 : batch)),
        extent_{kept(extent.begin), kept(extent.size)},
        k_end_(k.begin + k.size) {}

  /// Of a stage, from all the blocks that share it.
  [[nodiscard]] u32 bytes() const {
    if constexpr (!O.k_major) return slabs() * kSlabBytes;
    return (kWholeBoxes ? round_up(extent_.size, kLines) : extent_.size) * O.depth_bytes;
  }

  /// One thread issues this block's share of the boxes of the stage that starts at `k`.
  void load(u32 k, u32 stage, Barrier full, u32 first_sharer) const {
    const u32 to = stage + line() * kLineBytes;
    if constexpr (O.k_major) {
      if (line() >= extent_.size) return;
#pragma unroll
      for (u32 slab = 0; slab < kSlabs; ++slab) {
        copy(to + slab * kSlabBytes,
             {k / O.k_per_element + slab * kLength, extent_.begin + line(), batch_}, full,
             first_sharer);
      }
    } else {
      constexpr u32 kUnrolled = kSlabs <= 4 ? kSlabs : 1;  // The producer has few registers.
#pragma unroll kUnrolled
      for (u32 slab = 0; slab < kSlabs; ++slab) {
        if (slab * kLength >= extent_.size) break;
        copy(to + slab * kSlabBytes, across_k(extent_.begin + slab * kLength, k), full,
             first_sharer);
      }
    }
  }

 private:
  static constexpr u32 kLength = O.box().length;
  static constexpr u32 kLines = O.box().lines;
  static constexpr u32 kLineBytes = O.line_bytes();
  static constexpr u32 kSlabBytes = O.slab_bytes();
  static constexpr u32 kSlabs = O.bytes() / kSlabBytes;
  static constexpr bool kWholeBoxes = O.grouping == Grouping::rows;
  static_assert(O.k_major || !kWholeBoxes, "a box would start off 16 bytes");

  /// Where this block's share of a slab starts.
  static u32 line() { return block_index() % O.sharers * kLines; }

  /// For this block's box, of the stage that starts at `k`.
  [[nodiscard]] BoxOrigin across_k(u32 first, u32 k) const {
    constexpr u32 kDepth = O.depth();
    if constexpr (O.grouping != Grouping::k) return {first, k + line(), batch_};
    const u32 zeros = kDepth - min(k_end_ - k, kDepth);
    return {first, line() - zeros, k};
  }

  [[nodiscard]] u32 slabs() const { return ceil_div(extent_.size, kLength); }

  void copy(u32 to, BoxOrigin from, Barrier full, u32 first_sharer) const {
    if constexpr (O.sharers > 1) {
      multicast_box(to, input_.maps[at_edge_], from, full, ((1U << O.sharers) - 1) << first_sharer);
    } else {
      load_box(to, input_.maps[at_edge_], from, full);
    }
  }

  const Input& input_;
  u32 at_edge_;
  u32 batch_;
  Range extent_;
  u32 k_end_;
};

}  // namespace heddle::kernel::hopper
