#pragma once

// The main loop's first seam: how the stages of a tile get into shared memory.

#include "kernels/portable/copier.cuh"
#include "kernels/portable/unpacker.cuh"

namespace heddle::kernel::portable {

/// The types of A and B in global memory. What the instruction cannot take becomes a `Wide`, which
/// holds every value of 8 bits exactly.
template <class StoredA, class StoredB, class WideType>
struct Inputs {
  using A = StoredA;
  using B = StoredB;
  using Wide = WideType;
};

/// A position in the ring of stages.
template <Config C>
class Ring {
 public:
  [[nodiscard]] u32 a() const { return offset_; }
  [[nodiscard]] u32 b() const { return a() + kABytes; }
  [[nodiscard]] u32 up() const { return b() + kBBytes; }
  void advance() { offset_ = offset_ == (C.stages - 1) * kStageBytes ? 0 : offset_ + kStageBytes; }

 private:
  static constexpr u32 kABytes = C.a.bytes();
  static constexpr u32 kBBytes = C.b.bytes();
  static constexpr u32 kStageBytes = C.stage_bytes();
  u32 offset_ = 0;
};

/// At least one, so that the loader and the multiplying count an empty k alike.
template <Config C>
u32 step_count(const Work& work) {
  return work.k.size == 0 ? 1 : ceil_div(work.k.size, C.a.depth);
}

/// Runs ahead of the multiplying, from tile to tile, so that the ring never runs dry. After the
/// last tile it loads zeros.
template <Config C, class In, class Tiles>
class Loader {
 public:
  Loader(const Arguments& arguments, const Tables* tables, const Tiles& tiles)
      : tiles_(tiles),
        a_({arguments.a, arguments.a_end, table(tables, 0)}),
        b_({arguments.b, arguments.b_end, table(tables, 0)}),
        up_({arguments.up, arguments.up_end, table(tables, 1)}) {
    aim();
    if constexpr (C.transfer == Transfer::registers) {
      a_.fill_registers();
      b_.fill_registers();
      if constexpr (C.halves == 2) up_.fill_registers();
      if (--steps_left_ == 0) aim();
    }
  }

  /// Loads the next stage, or one of its parts. Each stage is one commit.
  void load(u32 part = 0, u32 parts = 1) {
    a_.copy(ring_.a(), part, parts);
    b_.copy(ring_.b(), part, parts);
    if constexpr (C.halves == 2) up_.copy(ring_.up(), part, parts);
    if (part < parts - 1) return;
    commit_copies();
    ring_.advance();
    if (--steps_left_ == 0) aim();
  }

  /// Shared memory must outlive all copies, those of a stage that was only begun too.
  static void drain() {
    commit_copies();
    wait_for_copies<0>();
  }

 private:
  template <Operand O, class Stored>
  using Mover = Either<O.packed_depth != 0, Unpacker<C, O, Stored, typename In::Wide>,
                       Copier<O, C.transfer, C.threads(), Stored, typename In::Wide>>;

  static const Table* table(const Tables* tables, u32 half) {
    return C.packing.has_table() ? &tables->packed[half] : nullptr;
  }

  void aim() {
    Work work{};
    if (!tiles_.done()) {
      work = tiles_.work();
      tiles_.next();
    }
    a_.aim(work.batch, work.rows, work.k);
    b_.aim(work.batch, work.columns, work.k);
    if constexpr (C.halves == 2) up_.aim(work.batch, work.columns, work.k);
    steps_left_ = step_count<C>(work);
  }

  Tiles tiles_;
  Ring<C> ring_;
  Mover<C.a, typename In::A> a_;
  Mover<C.b, typename In::B> b_;
  Mover<C.b, typename In::B> up_;
  u32 steps_left_;
};

}  // namespace heddle::kernel::portable
