#pragma once

// Takes the place of a Copier for packed weights, which it makes ordinary 16-bit ones on their way
// into the stage.

#include "kernels/portable/copier.cuh"

namespace heddle::kernel::portable {

template <Config C, Operand O, class Stored, class Wide>
class Unpacker {
 public:
  explicit Unpacker(Origin origin) : tensor_(origin.tensor), table_(origin.table) {}

  void aim(u32 batch, Range extent, Range k) {
    batch_ = batch;
    extent_ = extent;
    k_ = k.begin;
    k_end_ = k.begin + k.size;
  }

  void fill_registers() {
#pragma unroll
    for (u32 piece = 0; piece < kPieces; ++piece) fetch(piece);
    k_ += O.depth;
  }

  void copy(u32 stage, u32 part, u32 parts) {
#pragma unroll
    for (u32 piece = 0; piece < kPieces; ++piece) {
      if (piece * parts / kPieces != part) continue;
      if (has(piece)) store(piece, stage);
      fetch(piece);
    }
    if (part == parts - 1) k_ += O.depth;
  }

 private:
  static constexpr u32 kThreads = C.threads();
  static constexpr u32 kAll = O.pieces();
  static constexpr u32 kPieces = ceil_div(kAll, kThreads);
  static constexpr bool kSparse = C.packing.form == Form::sparse;
  static constexpr u32 kRun = 8;  // Of k, in 16 bytes of the stage.
  using Run = Pack<u32, 4>;

  static bool has(u32 piece) {
    return kAll >= kThreads || thread_index() + piece * kThreads < kAll;
  }
  static Place place(u32 piece) {
    constexpr Operand kOperand = O;
    return kOperand.place_of(thread_index() + piece * kThreads);
  }

  /// What lies outside becomes finite values, and meets zeros or goes into sums outside D.
  void fetch(u32 piece) {
    const Place at = place(piece);
    const u32 line = extent_.begin + at.i;
    const u32 k = k_ + at.k;
    held_[piece] = Bits<kPackedPiece>{};
    beside_[piece] = 0;
    if (!has(piece) || at.i >= extent_.size || k >= k_end_) return;
    const i64 element = batch_ * tensor_.batch_stride + line * tensor_.row_stride + k;
    held_[piece] = static_cast<const Bits<kPackedPiece>*>(
        tensor_.data)[static_cast<u64>(element) / O.packed_depth];
    if constexpr (kSparse) {
      beside_[piece] = table_->at<u16[4]>(batch_, line, k)[0][k % kPlacesDepth / O.packed_depth];
    } else if constexpr (C.packing.zero_points) {
      beside_[piece] = *table_->at<u32>(batch_, line, k);
    }
  }

  void store(u32 piece, u32 stage) const {
    constexpr Operand kOperand = O;
    const Place at = place(piece);
    const auto words = bit_cast<Run>(held_[piece]);
#pragma unroll
    for (u32 run = 0; run < O.packed_depth / kRun; ++run) {
      Run& to = Shared{stage + kOperand.offset({at.i, at.k + run * kRun}), 0}.as<Run>();
      if constexpr (kSparse) {
        to =
            sparse_run(words.values[2 * run], words.values[2 * run + 1], beside_[piece] >> 8 * run);
      } else {
        to = widened(words, run,
                     C.packing.zero_points ? bit_cast<float>(beside_[piece]) : kUsualZero);
      }
    }
  }

  /// Of two fours.
  static Run sparse_run(u32 first, u32 second, u32 places) {
    if constexpr (C.stays_sparse) return {{first, second, places & 0xff, 0}};
    const auto spread = [](u32 pair, u32 two) {
      return u64{pair & 0xffff} << two % 4 * 16 | u64{pair >> 16} << two / 4 % 4 * 16;
    };
    return bit_cast<Run>(Pack<u64, 2>{{spread(first, places), spread(second, places >> 4)}});
  }

  /// Each word has one pair of each run, as fragment_k orders them.
  static Run widened(const Run& words, u32 run, float zero_point) {
    const auto value = [&](u32 bits) {
      if constexpr (kSame<Stored, u4>) {
        return static_cast<float>(bits & 15) - zero_point;
      } else {
        return convert<f32>(bit_cast<Stored>(static_cast<u8>(bits)));
      }
    };
    Run pairs;
#pragma unroll
    for (u32 i = 0; i < 4; ++i) {
      const u32 both = words.values[i] >> run * kBitsOf<Stored>;
      pairs.values[i] = narrow_pair<Wide>(value(both), value(both >> 16));
    }
    return pairs;
  }

  const Tensor& tensor_;
  const Table* table_;
  u32 batch_;
  Range extent_;
  u32 k_;
  u32 k_end_;
  Bits<kPackedPiece> held_[kPieces];
  u32 beside_[kPieces];  // A zero point, or the places of sparse values.
};

}  // namespace heddle::kernel::portable
