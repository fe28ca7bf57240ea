#pragma once

#include "kernels/hopper/chunk.cuh"
#include "kernels/hopper/pipeline.cuh"

namespace heddle::kernel::hopper {

/// One thread's part of a chunk of each staged input, as it is stored.
template <Config C>
struct Loaded {
  u32 words[StagedTensors::kMost][Chunks<C>::kValues];

  /// Zeros, unless it is `wanted`.
  template <class T>
  [[nodiscard]] Pack<T, Chunks<C>::kValues> run(u32 tensor, bool wanted) const {
    Pack<T, Chunks<C>::kValues> run;
#pragma unroll
    for (u32 i = 0; i < Chunks<C>::kValues; ++i) {
      const u32 word = wanted ? words[tensor][sizeof(T) == 4 ? i : i / 2] : 0;
      if constexpr (sizeof(T) == 4) {
        run.values[i] = bit_cast<T>(word);
      } else {
        run.values[i] = bit_cast<T>(static_cast<Bits<sizeof(T)>>(word >> i % 2 * 8 * sizeof(T)));
      }
    }
    return run;
  }
};

/// Brings chunks of an epilogue's inputs by TMA, through shared memory, to one warp's registers.
/// The warp asks for a chunk as it stores the one that had that slot, so it needs only a barrier
/// for each slot, and waits for no other warp.
template <Config C, class Epilogue>
class Intake {
 public:
  static void init() {
    for (u32 i = 0; i < Config::kConsumerWarps * kSlots; ++i) barrier<C>(kFirstBarrier + i).init(1);
  }

  /// `maps` are those of the staged tensors that follow D.
  Intake(const TensorMap* maps, const Epilogue& epilogue, u32 consumer_warp)
      : maps_(maps), epilogue_(epilogue), warp_(consumer_warp) {}

  /// Asks for as many chunks of a tile as there are slots. Prefetching the others to L2 costs up to
  /// a tenth.
  void start(const Chunks<C>& chunks) {
    odd_tile_ = !odd_tile_;
    in_one_lane([&] {
#pragma unroll
      for (u32 chunk = 0; chunk < kSlots; ++chunk) request(chunks, chunk);
    });
  }

  /// Each chunk of a started tile must be taken, in turn. Outside D it holds anything.
  Loaded<C> take(u32 chunk) const {
    const u32 slot = chunk % kSlots;
    const u32 laps_per_tile = ceil_div(Chunks<C>::kCount - slot, kSlots);
    landed(slot).wait(((odd_tile_ ? laps_per_tile : 0) + chunk / kSlots) % 2);
    Loaded<C> loaded;
    read(slot, loaded);
    return loaded;
  }

  /// For one lane, once all have taken the chunk and passed a fence.
  void replace(const Chunks<C>& chunks, u32 chunk) const {
    if (chunk + kSlots < Chunks<C>::kCount) request(chunks, chunk + kSlots);
  }

 private:
  static constexpr u32 kFirst = C.staged.outputs;
  static constexpr u32 kEnd = C.staged.count();
  static constexpr u32 kSlots = C.load_slots();
  static constexpr u32 kFirstBarrier = FirstBarrier<C>::kOfIntake;

  [[nodiscard]] Barrier landed(u32 slot) const {
    return barrier<C>(kFirstBarrier + warp_ * kSlots + slot);
  }

  void request(const Chunks<C>& chunks, u32 chunk) const {
    landed(chunk % kSlots).arrive_expecting(load_boxes(chunk % kSlots, chunks.corner_of(chunk)));
  }

  /// Of the inputs that have something to load there. Gives the bytes.
  template <u32 Tensor = kFirst>
  [[nodiscard]] u32 load_boxes(u32 slot, const Position& corner) const {
    if constexpr (Tensor < kEnd) {
      using Ring = Slots<C.slot_ring(Tensor)>;
      constexpr u32 kInput = C.staged.all[Tensor].slot;
      const bool wanted = corner.valid && epilogue_.reads(kInput);
      BoxOrigin at = Ring::origin(corner);
      if (epilogue_.inputs[kInput].batch_stride == 0) at.batch = 0;
      if (wanted)
        load_box(shared_base() + Ring::slot(warp_, slot), maps_[Tensor - 1], at, landed(slot));
      return (wanted ? Ring::kSlotBytes : 0) + load_boxes<Tensor + 1>(slot, corner);
    } else {
      return 0;
    }
  }

  template <u32 Tensor = kFirst>
  void read(u32 slot, Loaded<C>& loaded) const {
    if constexpr (Tensor < kEnd) {
      using Ring = Slots<C.slot_ring(Tensor)>;
      Ring::read(Ring::slot(warp_, slot), loaded.words[Tensor]);
      read<Tensor + 1>(slot, loaded);
    }
  }

  const TensorMap* maps_;
  const Epilogue& epilogue_;
  u32 warp_;
  bool odd_tile_ = true;  // The first is even.
};

}  // namespace heddle::kernel::hopper
