#pragma once

#include "kernels/abi/hopper.hpp"
#include "kernels/common/epilogue.cuh"
#include "kernels/hopper/staging.cuh"
#include "kernels/hopper/step.cuh"

namespace heddle::kernel::hopper {

/// Takes one warp's sums through the epilogue and out to D, a chunk of columns at a time.
template <Config C, class Epilogue>
class Writer {
 public:
  /// The warp's first strip is at `first_row` of the tile, along the instruction's rows.
  Writer(const Arguments& arguments, const Epilogue& epilogue, u32 consumer_warp, u32 first_row)
      : epilogue_(epilogue), staging_(arguments, consumer_warp), first_row_(first_row) {}

  template <class Mma>
  void write(const Sums<C, Mma>& sums, const Work& work) {
    work_ = work;
#pragma unroll
    for (u32 chunk = 0; chunk < kChunks; ++chunk) {
      const u32 strip = chunk / kPerStrip;
      const u32 second = strip + (C.halves - 1) * Sums<C, Mma>::kBlocks;
      const Fragment<C, typename Mma::Sum> fragment{{sums.blocks[strip], sums.blocks[second]},
                                                    strip_of(chunk).anchor()};
      const u32 first = chunk % kPerStrip * kValues;
      Pack<typename Epilogue::Value, kValues> finished;
      evaluate(finished.values, epilogue_, fragment, first);
      narrowed_[chunk] = narrow<Output>(finished);
      if constexpr (!kDefers) staging_.store(narrowed_[chunk], corner_of(chunk));
    }
  }

  /// Stores one chunk of a deferred tile, if it has that many.
  void store_deferred(u32 wanted) {
    if (kDefers && wanted < kChunks) {
#pragma unroll  // Registers cannot be indexed.
      for (u32 chunk = 0; chunk < kChunks; ++chunk) {
        if (chunk == wanted) staging_.store(narrowed_[chunk], corner_of(chunk));
      }
    }
  }

  void store_deferred_from(u32 first) {
#pragma unroll
    for (u32 chunk = 0; chunk < kChunks; ++chunk) {
      if (chunk >= first) store_deferred(chunk);
    }
  }

  void finish() {
    store_deferred_from(0);
    staging_.drain();
  }

 private:
  using Output = typename Epilogue::Output;
  using Chunk = typename Staging<C>::Chunk;
  static constexpr bool kDefers = C.defers_stores;
  static constexpr u32 kValues = Staging<C>::kValues;
  static constexpr u32 kPerStrip = C.right().extent / C.chunk_columns();
  static constexpr u32 kChunks = C.sums_per_thread() / C.halves / kValues;
  static_assert(sizeof(Output) == C.d.element_bytes);
  static_assert(!kDefers || sizeof(Output) == 2);

  [[nodiscard]] Strip<C> strip_of(u32 chunk) const {
    return {work_, first_row_ + chunk / kPerStrip * kMmaRows};
  }
  [[nodiscard]] Position corner_of(u32 chunk) const {
    return strip_of(chunk).position(0, chunk % kPerStrip * 2 * kValues);
  }

  const Epilogue& epilogue_;
  Staging<C> staging_;
  u32 first_row_;
  Work work_{};  // Empty at first, so nothing of it reaches D.
  Chunk narrowed_[kChunks]{};
};

}  // namespace heddle::kernel::hopper
