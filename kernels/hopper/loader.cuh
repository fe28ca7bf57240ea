#pragma once

// The main loop's first seam: how one stage of an operand gets into shared memory.

#include "kernels/abi/hopper.hpp"
#include "kernels/arch/nvidia/tma.cuh"
#include "kernels/common/scheduler.cuh"

namespace heddle::kernel::hopper {

using namespace abi::hopper;

/// The rows of A, or columns of B, that one tile needs. Those past the matrix's edge are left as
/// they are in the stage, and go into sums outside D: TMA fills in zeros slower than it loads.
template <Operand O>
class Panel {
 public:
  static void prefetch_maps(const Input& input, u32 extent) {
    prefetch_map(input.map);
    if (O.k_major && extent % kLines != 0) prefetch_map(input.edge_map);
  }

  Panel(const Input& input, u32 batch, Range extent)
      : input_(input), batch_(input.broadcast ? 0 : batch), extent_(extent) {}

  /// Of a stage, from all the blocks that share it.
  [[nodiscard]] u32 bytes() const {
    return O.k_major ? extent_.size * kStageDepthBytes : slabs() * kSlabBytes;
  }

  /// One thread issues this block's share of the boxes of the stage that starts at `k`.
  void load(u32 k, u32 stage, Barrier full, u32 first_sharer) const {
    for_each_box(k, [&](const TensorMap& map, BoxOrigin from, u32 offset) {
      if constexpr (O.sharers > 1) {
        multicast_box(stage + offset, map, from, full, ((1U << O.sharers) - 1) << first_sharer);
      } else {
        load_box(stage + offset, map, from, full);
      }
    });
  }

  void prefetch(u32 k) const {
    for_each_box(k, [](const TensorMap& map, BoxOrigin from, u32) { prefetch_box(map, from); });
  }

 private:
  static constexpr u32 kLength = O.box().length;
  static constexpr u32 kLines = O.box().lines;
  static constexpr u32 kLineBytes = O.line_bytes();
  static constexpr u32 kSlabBytes = O.slab_bytes();

  [[nodiscard]] u32 slabs() const { return ceil_div(extent_.size, kLength); }

  /// Gives each box's map, its origin, and its offset in the stage.
  void for_each_box(u32 k, auto visit) const {
    const u32 line = block_index() % O.sharers * kLines;
    if constexpr (O.k_major) {
      if (line >= extent_.size) return;
      visit(extent_.size - line < kLines ? input_.edge_map : input_.map,
            {k, extent_.begin + line, batch_}, line * kLineBytes);
    } else {
      constexpr u32 kSlabs = O.bytes() / kSlabBytes;
      constexpr u32 kUnrolled = kSlabs <= 4 ? kSlabs : 1;  // The producer has few registers.
#pragma unroll kUnrolled
      for (u32 slab = 0; slab < kSlabs; ++slab) {
        if (slab * kLength >= extent_.size) break;
        visit(input_.map, {extent_.begin + slab * kLength, k + line, batch_},
              slab * kSlabBytes + line * kLineBytes);
      }
    }
  }

  const Input& input_;
  u32 batch_;
  Range extent_;
};

}  // namespace heddle::kernel::hopper
