#pragma once

#include "kernels/hopper/chunk.cuh"

namespace heddle::kernel::hopper {

/// A tile's part of the epilogue's vectors and scalars, which one warp holds in a few registers, so
/// that the main loop hides their loading. A lane has those of its own instruction rows, and every
/// 32nd of those that vary along the instruction's columns.
template <Config C, class Epilogue>
class Vectors {
 public:
  /// Reads nothing, and gives 0, outside the tensor or unless it is `wanted`.
  template <class T, Step Row, Step Column>
  void fetch(u32 input, const Tensor& given, bool wanted, const Chunks<C>& chunks) {
    constexpr bool kAcross = kVariesAcross<Row, Column>;
    const Anchor<C.swap> anchor{
        chunks.work, chunks.first_row + StripLayout::row_of(lane_index(), 0), lane_index()};
#pragma unroll
    for (u32 i = 0; i < (kAcross ? kWordsAcross : kWordsDown); ++i) {
      const Position at = kAcross
                              ? anchor.step(0, i * kWarpLanes)
                              : anchor.step(i / 2 * kMmaRows + StripLayout::row_of(0, 2 * i), 0);
      const T* from = with_steps<Row, Column>(given).template at<T>(at.batch, at.row, at.column);
      words_[input][i] = wanted && is_inside<Row, Column>(at) ? word_of(*from) : 0;
    }
  }

  /// In the order of the chunk's sums. All of the warp's lanes must call this.
  template <class T, Step Row, Step Column>
  [[nodiscard]] auto run(u32 input, u32 chunk) const {
    Pack<Value, Chunks<C>::kValues> run;
#pragma unroll
    for (u32 i = 0; i < Chunks<C>::kValues; ++i) {
      const u32 column = Chunks<C>::column_of(chunk) + StripLayout::column_of(0, i);
      if constexpr (!kVariesAcross<Row, Column>) {
        run.values[i] = value_of<T>(words_[input][chunk / Chunks<C>::kPerStrip * 2 + i / 2 % 2]);
      } else if (StripLayout::row_of(0, i) != 0) {
        run.values[i] = run.values[i - 2];
      } else {
        run.values[i] = bit_cast<Value>(
            from_lane(bit_cast<u32>(value_of<T>(words_[input][column / kWarpLanes])),
                      column % kWarpLanes + StripLayout::column_of(lane_index(), 0)));
      }
    }
    return run;
  }

 private:
  using Value = typename Epilogue::Value;
  template <Step Row, Step Column>
  static constexpr bool kVariesAcross = (C.swap ? Row : Column) != Step::none;
  static constexpr u32 kWordsAcross = ceil_div(C.right().extent, kWarpLanes);
  static constexpr u32 kWordsDown = 2 * C.consumer_rows() / kMmaRows;

  /// Converting an element would wait for its load, so that is left for later, if it fits.
  template <class T>
  static u32 word_of(T element) {
    if constexpr (sizeof(T) >= 4) {
      return bit_cast<u32>(static_cast<Either<sizeof(T) == 4, T, Value>>(element));
    } else {
      return bit_cast<Bits<sizeof(T)>>(element);
    }
  }

  template <class T>
  static Value value_of(u32 word) {
    if constexpr (sizeof(T) >= 4) {
      return static_cast<Value>(bit_cast<Either<sizeof(T) == 4, T, Value>>(word));
    } else {
      return convert<Value>(bit_cast<T>(static_cast<Bits<sizeof(T)>>(word)));
    }
  }

  // The unused take no register.
  u32 words_[max(+Epilogue::kInputs, 1U)][max(kWordsAcross, kWordsDown)];
};

}  // namespace heddle::kernel::hopper
