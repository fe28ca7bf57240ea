#pragma once

// The dot interaction's gradient: S times X, where S is the symmetric matrix of the upstream
// gradient's pairs. S is never formed: each lane picks its operands out of the packed row.

#include "kernels/common/arithmetic.cuh"
#include "kernels/interaction/memory.cuh"

namespace heddle::kernel::interaction {

/// A warp's part of the gradient: one instruction's rows, by some of dim.
template <Config C, class Mma, class Input, class Output>
class Gradient {
 public:
  /// Where the part starts in the sample, and its first column in the panel.
  Gradient(const PackedRow<C>& upstream, Cell corner, u32 in_panel)
      : upstream_(upstream), corner_(corner), in_panel_(in_panel) {}

  /// The panel starts at the feature `first`.
  void multiply(Panel<C> x, u32 first) {
    constexpr u32 kStep = C.step();
    constexpr u32 kAtOnce = C.staged ? 2 : 1;  // An address in global memory takes two registers.
#pragma unroll kAtOnce
    for (u32 k = 0; k < C.depth; k += kStep) {
      const Words left =
          pick<Side::left>([&](Place at) { return of_s(corner_.row + at.i, first + k + at.k); });
#pragma unroll
      for (u32 across = 0; across < kAcross; ++across)
        Mma::multiply(sums_[across], left, read(x, k, across * kColumns));
    }
    if constexpr (C.packing.diagonal) add_diagonal(x, first);
  }

  void add_dense_grad() {
    for_each_sum([&](f32& sum, Cell at, Cell /*in_part*/) {
      if (at.row == 0 && at.column < C.packing.dim) sum += value_of<Output>(upstream_[at.column]);
    });
  }

  void store(const Sample<C, (C.store_run > 1)>& grad) const {
    const auto put = [&](const auto& bits, u32 across, Cell cell) {
      const u32 feature = corner_.row + cell.row;
      const u32 column = corner_.column + across * kColumns + cell.column;
      if (feature < C.packing.features && column < C.packing.dim)
        *reinterpret_cast<Bits<sizeof bits>*>(grad.at(feature, column)) =
            bit_cast<Bits<sizeof bits>>(bits);
    };
    if constexpr (C.store_run == 8) {
#pragma unroll
      for (u32 across = 0; across < kAcross; across += 2) {
        const auto pairs = narrow<Output>(run<2 * kPerBlock>(across * kPerBlock));
        put(Mma::gather_row(pairs, 0), across, Mma::gathered_cell(lane_index(), 0));
        put(Mma::gather_row(pairs, 1), across, Mma::gathered_cell(lane_index(), 1));
      }
    } else {
#pragma unroll
      for (u32 i = 0; i < kAcross * kPerBlock; i += C.store_run) {
        put(narrow<Output>(run<C.store_run>(i)), i / kPerBlock,
            Mma::cell_of(lane_index(), i % kPerBlock));
      }
    }
  }

 private:
  static constexpr u32 kColumns = C.instruction.columns;
  static constexpr u32 kAcross = C.patch.columns / kColumns;
  static constexpr u32 kPerBlock = C.instruction.sums_per_lane();

  /// As it is multiplied.
  template <class T>
  static f32 value_of(Element<C> bits) {
    if constexpr (kSame<T, tf32>) {
      return bit_cast<f32>(round_to_tf32(bits) & 0xffff'e000);
    } else {
      return widen(bit_cast<T>(bits));
    }
  }

  /// An operand, element by element.
  template <Side S>
  static Words pick(auto element_at) {
    constexpr u32 kCount = sizeof(Words) / C.element_bytes;
    Pack<Element<C>, kCount> elements;
#pragma unroll
    for (u32 i = 0; i < kCount; ++i)
      elements.values[i] = element_at(Mma::template place_of<S>(lane_index(), i));
    return rounded<Input>(bit_cast<Words>(elements));
  }

  [[nodiscard]] Element<C> of_s(u32 i, u32 j) const {
    constexpr Packing kPacking = C.packing;
    i = min(i, kPacking.features - 1);  // Later rows are not stored.
    // Both sides are worked out, since a lane's elements then share most of that work.
    const u32 below = kPacking.column_of(i, j);
    const u32 above = kPacking.column_of(j, i);
    const bool is_pair = j < kPacking.features && (kPacking.diagonal || i != j);
    const u32 at = i > j ? below : above;
    const Element<C> element = upstream_[is_pair ? at : 0];  // A branch would cost more.
    return is_pair ? element : 0;
  }

  [[nodiscard]] Words read(Panel<C> x, u32 k, u32 column) const {
    if constexpr (Mma::kReadsAcrossK) {
      const Place lane = Mma::template first_read<Side::right>(lane_index(), false);
      return Mma::template read<false>(
          [&](u32 below) { return x.at({lane.k, in_panel_ + lane.i}, k, column + below); });
    } else {
      return pick<Side::right>([&](Place at) {
        return x.at({at.k, in_panel_ + at.i}, k, column).template as<Element<C>>();
      });
    }
  }

  /// It counts twice, and twice an f16 might not be one.
  void add_diagonal(Panel<C> x, u32 first) {
    for_each_sum([&](f32& sum, Cell at, Cell in_part) {
      if (at.row - first >= C.depth) return;
      const Shared element = x.at({at.row - first, in_panel_ + in_part.column});
      sum = Hardware<f32>::fused(value_of<Input>(of_s(at.row, at.row)),
                                 value_of<Input>(element.as<Element<C>>()), sum);
    });
  }

  void for_each_sum(auto visit) {
#pragma unroll
    for (u32 i = 0; i < kAcross * kPerBlock; ++i) {
      Cell cell = Mma::cell_of(lane_index(), i % kPerBlock);
      cell.column += i / kPerBlock * kColumns;
      visit(sums_[i / kPerBlock][i % kPerBlock],
            Cell{corner_.row + cell.row, corner_.column + cell.column}, cell);
    }
  }

  template <u32 Count>
  [[nodiscard]] Pack<f32, Count> run(u32 first) const {
    Pack<f32, Count> values;
#pragma unroll
    for (u32 i = 0; i < Count; ++i)
      values.values[i] = sums_[(first + i) / kPerBlock][(first + i) % kPerBlock];
    return values;
  }

  const PackedRow<C>& upstream_;
  Cell corner_;
  u32 in_panel_;
  f32 sums_[kAcross][kPerBlock]{};
};

template <Config C>
void store_dense_grad(const Tensor& to, u32 sample, const PackedRow<C>& upstream) {
  for_each_column<C, 0, C.packing.dim>(
      [&](u32 column) { *to.at<Element<C>>(0, sample, column) = upstream[column]; });
}

template <Config C, class Mma, class Input, class Output>
void backward(const Arguments& arguments) {
  constexpr u32 kTilesDown = C.tiles_down();
  constexpr u32 kPatchesDown = C.tile.rows / C.patch.rows;
  const Panel<C> panel;
  const u32 warp = warp_index();
  for_each_tile<C>(arguments.batch, [&](u32 sample, u32 index) {
    const Sample<C, C.contiguous> x{arguments.x, sample};
    const PackedRow<C> upstream{arguments.packed, sample};
    const Cell tile{index % kTilesDown * C.tile.rows, index / kTilesDown * C.tile.columns};
    const auto load = [&](u32 k) {
      sync_block();  // The last reads of shared memory, before it is written again.
      panel.load(x, {k, tile.column});
      if (k == 0) upstream.fetch();
      await_copies_in();
    };

    load(0);
    if (index == 0 && arguments.dense_grad.data != nullptr)
      store_dense_grad(arguments.dense_grad, sample, upstream);
    for_each_patch<C>(warp, [&](u32 patch) {
      const Cell corner{patch % kPatchesDown * C.patch.rows,
                        patch / kPatchesDown * C.patch.columns};
      Gradient<C, Mma, Input, Output> gradient{
          upstream, {tile.row + corner.row, tile.column + corner.column}, corner.column};
#pragma unroll 1
      for (u32 k = 0; k < C.packing.features; k += C.depth) {
        if (k > 0) load(k);
        gradient.multiply(panel, k);
      }
      if (arguments.adds_dense_grad && tile.row + corner.row == 0) gradient.add_dense_grad();
      gradient.store({arguments.grad, sample});
    });
  });
}

}  // namespace heddle::kernel::interaction
