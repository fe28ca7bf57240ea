#pragma once

// One sample's tensors, and their ways through shared memory. Every thread of a block takes part.

#include "kernels/abi/interaction.hpp"
#include "kernels/arch/instruction.cuh"

namespace heddle::kernel::interaction {

using namespace abi::interaction;

template <Config C>
using Element = Either<C.element_bytes == 2, u16, u32>;

/// Starts a copy to shared memory or, unless it `reads`, fills that with zeros.
template <u32 Bytes>
void copy_in(Shared to, const void* from, bool reads) {
  if constexpr (kCopiesAsynchronously && Bytes >= 4) {
    start_copy<Bytes>(to, from, reads);
  } else {
    Bits<Bytes> piece{};
    if (reads) piece = *static_cast<const Bits<Bytes>*>(from);
    to.as<Bits<Bytes>>() = piece;
  }
}

inline void await_copies_in() {
  commit_copies();
  wait_for_copies<0>();
  sync_block();
}

/// A sample of X or of its gradient. Knowing that it is `Contiguous` folds offsets along a row.
template <Config C, bool Contiguous>
class Sample {
 public:
  Sample(const Features& all, u32 sample)
      : all_(all),
        first_(all.first.at<Element<C>>(sample, 0, 0)),
        rest_(all.rest.at<Element<C>>(sample, -1, 0)) {}

  [[nodiscard]] Element<C>* at(u32 feature, u32 column) const {
    const i64 step = feature == 0 ? all_.first.column_stride : all_.rest.column_stride;
    return (feature == 0 ? first_ : rest_ + feature * all_.rest.row_stride) +
           column * (Contiguous ? 1 : step);
  }

 private:
  const Features& all_;
  Element<C>* first_;
  Element<C>* rest_;
};

/// Some features by some of dim, in shared memory. What lies outside the sample is zeros.
template <Config C>
struct Panel {
  u32 index = 0;

  /// `from` is the lane's own place, and the rest is constant.
  [[nodiscard]] Shared at(Cell from, u32 down = 0, u32 across = 0) const {
    return {from.row * kPitch + from.column * C.element_bytes,
            index * kBytes + down * kPitch + across * C.element_bytes};
  }

  void load(const Sample<C, C.contiguous>& x, Cell corner) const {
    constexpr Extent kSize = C.panel();
    constexpr u32 kElements = C.piece_bytes / C.element_bytes;
    constexpr u32 kThreads = C.threads();
    constexpr u32 kAcross = min(kSize.columns / kElements, kThreads);
    constexpr u32 kDown = kThreads / kAcross;
    const Cell first{thread_index() % kThreads / kAcross, thread_index() % kAcross * kElements};
    if (first.row >= kDown) return;
#pragma unroll 1
    for (u32 across = 0; across < kSize.columns; across += kAcross * kElements) {
      if (first.column + across >= kSize.columns) break;
      const u32 column = corner.column + first.column + across;
#pragma unroll 16
      for (u32 down = 0; down < kSize.rows; down += kDown) {
        if (kSize.rows % kDown != 0 && first.row + down >= kSize.rows) break;
        const u32 feature = corner.row + first.row + down;
        copy_in<C.piece_bytes>(at(first, down, across), x.at(feature, column),
                               feature < C.packing.features && column < C.packing.dim);
      }
    }
  }

 private:
  static constexpr u32 kPitch = C.pitch();
  static constexpr u32 kBytes = C.panel_bytes();
};

/// A sample's packed row. If it is staged, it lies in shared memory as far past a whole vector as
/// it does in global memory, so that it moves in vectors whatever its width.
template <Config C>
class PackedRow {
 public:
  PackedRow(const Tensor& rows, u32 sample)
      : global_(rows.at<Element<C>>(0, sample, 0)),
        stride_(rows.column_stride),
        shift_(reinterpret_cast<u64>(global_) % kVectorBytes) {}

  Element<C>& operator[](u32 column) const {
    return C.staged ? staged(column).template as<Element<C>>() : global_[column * stride_];
  }

  void fetch() const {
    for_each_piece([&]<class Piece>(Piece /*type*/, u32 column) {
      copy_in<sizeof(Piece)>(staged(column), global_ + column, true);
    });
  }

  void flush() const {
    if constexpr (C.staged) sync_block();
    for_each_piece([&]<class Piece>(Piece /*type*/, u32 column) {
      *reinterpret_cast<Piece*>(global_ + column) = staged(column).template as<Piece>();
    });
  }

 private:
  static constexpr u32 kVectorBytes = Config::kVectorBytes;
  static constexpr u32 kPerVector = kVectorBytes / C.element_bytes;
  static constexpr u32 kOffset = C.row_offset();

  [[nodiscard]] Shared staged(u32 column) const {
    return {shift_ + column * C.element_bytes, kOffset};
  }

  /// Whole vectors, and the elements before and after them.
  void for_each_piece(auto move) const {
    if constexpr (C.staged) {
      constexpr u32 kLength = C.row_length();
      constexpr u32 kThreads = C.threads();
      const u32 head = min((kVectorBytes - shift_) % kVectorBytes / C.element_bytes, kLength);
      const u32 tail = kLength - (kLength - head) % kPerVector;
      const u32 thread = thread_index();
#pragma unroll 4
      for (u32 done = 0; done + kPerVector <= kLength; done += kThreads * kPerVector) {
        const u32 column = head + done + thread * kPerVector;
        if (column < tail) move(Bits<kVectorBytes>{}, column);
      }
      const u32 column = thread < head ? thread : tail + thread - head;
      if (column < kLength) move(Element<C>{}, column);
    }
  }

  Element<C>* global_;
  i64 stride_;
  u32 shift_;
};

/// Calls `visit(column)` for this thread's share of a range.
template <Config C, u32 Begin, u32 End>
void for_each_column(auto visit) {
  constexpr u32 kThreads = C.threads();
#pragma unroll 4
  for (u32 first = Begin; first < End; first += kThreads) {
    if (first + thread_index() < End) visit(first + thread_index());
  }
}

/// Calls `work(sample, tile)` for each of this block's tiles.
template <Config C>
void for_each_tile(u32 batch, auto work) {
  constexpr u32 kTiles = C.tiles();
  using Count = Either<kTiles == 1, u32, u64>;
  wait_for_previous_kernel();
  let_next_kernel_start();
#pragma unroll 1
  for (Count task = block_index(); task < Count{batch} * kTiles; task += block_count())
    work(static_cast<u32>(task / kTiles), static_cast<u32>(task % kTiles));
}

/// Calls `work(patch)` for each of this warp's patches of a tile.
template <Config C>
void for_each_patch(u32 warp, auto work) {
  constexpr u32 kPatches = C.patches();
  static_assert(C.depth >= C.k() || C.warps == kPatches, "every warp loads every further panel");
#pragma unroll 1
  for (u32 first = 0; first < kPatches; first += C.warps) {
    if (kPatches % C.warps == 0 || first + warp < kPatches) work(first + warp);
  }
}

}  // namespace heddle::kernel::interaction
