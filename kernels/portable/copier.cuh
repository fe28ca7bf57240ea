#pragma once

// How one operand's pieces get from global memory into a stage.

#include "kernels/abi/portable.hpp"
#include "kernels/common/arithmetic.cuh"
#include "kernels/common/scheduler.cuh"
#include "kernels/common/straddle.cuh"

namespace heddle::kernel::portable {

using namespace abi::portable;

/// The address of the sum of two places in a stage, from their offsets. Only the bits that the
/// swizzle changes can meet, so the rest of a constant `second` folds into the instruction.
inline Shared join(u32 stage, u32 first, u32 second) {
  constexpr u32 kSwizzled = 0x70;
  return {stage + (first ^ (second & kSwizzled)), second & ~kSwizzled};
}

/// Where an operand is in global memory.
struct Origin {
  const Tensor& tensor;
  const void* end;
  const Table* table;  // Of packed weights.
};

/// Copies one thread's pieces of an operand, a stage after another. What lies outside the matrix
/// becomes zeros. Pieces that pass through registers are fetched a whole stage ahead.
template <Operand O, Transfer How, u32 Threads, class Stored, class Wide>
class Copier {
 public:
  explicit Copier(Origin origin)
      : tensor_(origin.tensor),
        end_(origin.end),
        i_stride_(O.contiguous && !O.k_major ? kBytes : tensor_.row_stride * kBytes),
        k_stride_(O.contiguous && O.k_major ? kBytes : tensor_.column_stride * kBytes),
        to_(offset(place(thread_index()))) {}

  /// Goes on with the first stage of another tile.
  void aim(u32 batch, Range extent, Range k) {
    const Place first = place(thread_index());
    from_ = static_cast<const u8*>(tensor_.data) + batch * tensor_.batch_stride * kBytes +
            (extent.begin + first.i) * i_stride_ + (k.begin + first.k) * k_stride_;
    i_left_ = static_cast<int>(extent.size - first.i);
    k_left_ = static_cast<int>(k.size - first.k);
  }

  void fill_registers() {
#pragma unroll
    for (u32 piece = 0; piece < kPieces; ++piece) fetch(piece);
    advance();
  }

  /// Copies one of `parts` parts of a stage. They must come in order.
  void copy(u32 stage, u32 part, u32 parts) {
#pragma unroll
    for (u32 piece = 0; piece < kPieces; ++piece) {
      if (piece * parts / kPieces != part) continue;
      if constexpr (How == Transfer::async) {
        start_copy<O.piece_bytes>(join(stage, to_, offset(step(piece))), source(piece),
                                  inside(piece));
      } else {
        store(piece, stage);
        fetch(piece);
      }
    }
    if (part == parts - 1) advance();
  }

 private:
  static constexpr i64 kBytes = O.stored_bytes;
  static constexpr u32 kElements = O.piece_bytes / O.stored_bytes;
  static constexpr u32 kPieces = O.pieces() / Threads;
  using Element = Bits<O.stored_bytes>;
  using Piece = Bits<O.piece_bytes>;

  static constexpr Place place(u32 piece) {
    constexpr Operand kOperand = O;
    return kOperand.place_of(piece);
  }
  static constexpr u32 offset(Place at) {
    constexpr Operand kOperand = O;
    return kOperand.offset(at);
  }
  /// So many elements further along a line of global memory.
  static constexpr Place along(Place at, u32 count) {
    return O.k_major ? Place{at.i, at.k + count} : Place{at.i + count, at.k};
  }
  /// From a thread's first piece to another of its own.
  static constexpr Place step(u32 piece) { return place(piece * Threads); }

  [[nodiscard]] const u8* source(u32 piece) const {
    return from_ + step(piece).i * i_stride_ + step(piece).k * k_stride_;
  }

  /// Unless they are ragged, the planner lets no piece straddle the matrix's edge.
  [[nodiscard]] bool inside(u32 piece) const {
    return static_cast<int>(step(piece).i) < i_left_ && static_cast<int>(step(piece).k) < k_left_;
  }

  void fetch(u32 piece) {
    if constexpr (O.ragged) {
      const u32 along = O.k_major ? step(piece).k : step(piece).i;
      const int left =
          inside(piece) ? (O.k_major ? k_left_ : i_left_) - static_cast<int>(along) : 0;
      held_[piece].load(reinterpret_cast<const Element*>(source(piece)), left, end_);
    } else {
      Piece fetched{};
      if (inside(piece)) fetched = *reinterpret_cast<const Piece*>(source(piece));
      held_[piece] = fetched;
    }
  }

  static Piece bytes_of(const Piece& held) { return held; }
  /// What follows a line's end matters only along k. Elsewhere it goes into sums outside D.
  static Piece bytes_of(const Straddle& held) { return held.bytes<O.k_major>(); }

  void store(u32 piece, u32 stage) const {
    const Place at = step(piece);
    if constexpr (O.widens()) {
      store_wide(bit_cast<Pack<Stored, kElements>>(bytes_of(held_[piece])), at, stage);
    } else if constexpr (O.transposes()) {
      const auto elements = bit_cast<Pack<Element, kElements>>(bytes_of(held_[piece]));
#pragma unroll
      for (u32 j = 0; j < kElements; ++j)
        join(stage, to_, offset(along(at, j))).template as<Element>() = elements.values[j];
    } else {
      join(stage, to_, offset(at)).template as<Piece>() = bytes_of(held_[piece]);
    }
  }

  void store_wide(const Pack<Stored, kElements>& elements, Place at, u32 stage) const {
    constexpr u32 kRun = O.transposes() ? 1 : min(kElements, 8U);
#pragma unroll
    for (u32 j = 0; j < kElements; j += kRun) {
      Pack<f32, kRun> run;
#pragma unroll
      for (u32 i = 0; i < kRun; ++i) run.values[i] = convert<f32>(elements.values[j + i]);
      join(stage, to_, offset(along(at, j))).template as<Bits<2 * kRun>>() = narrow<Wide>(run);
    }
  }

  void advance() {
    from_ += O.depth * k_stride_;
    k_left_ -= static_cast<int>(O.depth);
  }

  const Tensor& tensor_;
  const void* end_;
  i64 i_stride_;  // In bytes.
  i64 k_stride_;
  u32 to_;
  const u8* from_;
  int i_left_;  // From the thread's first piece to the edge.
  int k_left_;
  Either<O.ragged, Straddle, Piece> held_[How == Transfer::registers ? kPieces : 1];
};

}  // namespace heddle::kernel::portable
