#pragma once

#include "kernels/abi/hopper.hpp"
#include "kernels/common/epilogue.cuh"
#include "kernels/hopper/intake.cuh"
#include "kernels/hopper/outlet.cuh"
#include "kernels/hopper/vectors.cuh"

namespace heddle::kernel::hopper {

/// One thread's sums in a strip, and a chunk of the staged tensors, as the epilogue sees them.
template <Config C, class Sum, class Epilogue>
struct Fragment {
  static constexpr bool kSwap = C.swap;
  static constexpr Granule kGranule = C.granule();
  const Sum* halves[2];
  Anchor<C.swap> anchor;
  u32 chunk;
  const Vectors<C, Epilogue>& vectors;
  const Loaded<C>& loaded;
  Outlet<C>& outlet;

  static constexpr u32 row_of(u32 lane, u32 i) { return StripLayout::row_of(lane, i); }
  [[nodiscard]] Sum sum(u32 i, u32 half) const { return halves[half][i]; }
  [[nodiscard]] Position position(u32 i) const {
    return anchor.step(StripLayout::row_of(0, i), StripLayout::column_of(0, i));
  }

  template <class T, Step Row, Step Column>
  [[nodiscard]] auto load_vector(u32 input) const {
    return vectors.template run<T, Row, Column>(input, chunk);
  }
  template <class T, u32 Tensor>
  [[nodiscard]] auto load_staged(bool wanted) const {
    return loaded.template run<T>(Tensor, wanted);
  }
  template <class T, u32 Tensor, class Values>
  void store_staged(const Values& values) const {
    outlet.template put<Tensor>(narrow<T>(values).values);
  }
};

/// Takes one warp's sums through the epilogue and out to D, a chunk of columns at a time.
template <Config C, class Epilogue>
class Writer {
 public:
  /// The warp's first strip is at `first_row` of the tile, along the instruction's rows.
  Writer(const Arguments& arguments, const TensorMap* maps, const Epilogue& epilogue,
         u32 consumer_warp, u32 first_row)
      : epilogue_(epilogue),
        intake_(maps, epilogue, consumer_warp),
        outlet_(arguments, maps, consumer_warp),
        chunks_{{}, first_row} {}

  /// Before a tile's main loop, which then hides the loading of the epilogue's inputs.
  void expect(const Work& work) {
    if constexpr (!kMayBeAnothers) ask_for_inputs({work, chunks_.first_row});
  }

  template <class Mma>
  void write(const Sums<C, Mma>& sums, const Work& work) {
    chunks_.work = work;
    if constexpr (kMayBeAnothers) ask_for_inputs(chunks_);
#pragma unroll
    for (u32 chunk = 0; chunk < kChunks; ++chunk) {
      const u32 strip = chunk / kPerStrip;
      const u32 second = strip + (C.halves - 1) * Sums<C, Mma>::kBlocks;
      Loaded<C> loaded;
      if constexpr (kLoads) loaded = intake_.take(chunk);
      const Fragment<C, typename Mma::Sum, Epilogue> fragment{
          {sums.blocks[strip], sums.blocks[second]},
          chunks_.strip_of(chunk).anchor(),
          chunk,
          vectors_,
          loaded,
          outlet_};
      narrowed_[chunk] =
          narrow<Output>(epilogue_.template finish<kValues>(fragment, chunk % kPerStrip * kValues));
      if constexpr (!kDefers) store(chunk);
    }
  }

  /// Stores one chunk of a deferred tile, if it has that many.
  void store_deferred(u32 wanted) {
    if (kDefers && wanted < kChunks) {
#pragma unroll  // Registers cannot be indexed.
      for (u32 chunk = 0; chunk < kChunks; ++chunk) {
        if (chunk == wanted) store(chunk);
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
    outlet_.drain();
  }

 private:
  using Output = typename Epilogue::Output;
  static constexpr bool kDefers = C.defers_stores;
  static constexpr bool kLoads = C.staged.inputs > 0;
  static constexpr bool kMayBeAnothers = C.sharing.any();  // To finish, if k is split.
  static constexpr u32 kValues = Chunks<C>::kValues;
  static constexpr u32 kPerStrip = Chunks<C>::kPerStrip;
  static constexpr u32 kChunks = Chunks<C>::kCount;
  static_assert(sizeof(Output) == C.d().element_bytes);
  static_assert(!kDefers || (sizeof(Output) == 2 && C.staged.count() == 1));

  void ask_for_inputs(const Chunks<C>& chunks) {
    if constexpr (kLoads) intake_.start(chunks);
    epilogue_.fetch(vectors_, chunks);
  }

  void store(u32 chunk) {
    outlet_.template put<0>(narrowed_[chunk].values);
    outlet_.send(chunks_.corner_of(chunk), chunks_.work.rows, [&] {
      if constexpr (kLoads) intake_.replace(chunks_, chunk);
    });
  }

  const Epilogue& epilogue_;
  Intake<C, Epilogue> intake_;
  Vectors<C, Epilogue> vectors_;
  Outlet<C> outlet_;
  Chunks<C> chunks_;  // Of no work at first, so nothing of it reaches D.
  Bits<kValues * sizeof(Output)> narrowed_[kChunks]{};
};

}  // namespace heddle::kernel::hopper
