#pragma once

// On Hopper, the tensors of D's shape pass through shared memory in chunks: a warp's 16 instruction
// rows, by some instruction columns.

#include "kernels/abi/base.hpp"

namespace heddle::abi::hopper {

inline constexpr u32 kWarpRows = 16;  // Of the instruction's 64.

/// What one TMA instruction moves: `lines` runs of `length` contiguous elements.
struct Box {
  u32 length;
  u32 lines;
  u32 fetch_bytes = 256;  // That L2 takes from memory at once.
};

struct Staged {
  u8 element_bytes;
  bool row_major;
  bool by_tma;  // Or else by element, which only D may be.
  u8 slot;      // For the others, among the epilogue's inputs or outputs.

  constexpr bool operator==(const Staged&) const = default;
};

/// D, then the epilogue's stored outputs, then its inputs. The rest of its tensors move straight
/// between memory and registers.
struct StagedTensors {
  static constexpr u32 kMost = 9;
  Staged all[kMost];
  u8 outputs = 1;
  u8 inputs = 0;

  [[nodiscard]] constexpr u32 count() const { return outputs + inputs; }
  /// For one element of each of the first `tensors`.
  [[nodiscard]] constexpr u32 bytes(u32 tensors) const {
    u32 sum = 0;
    for (u32 i = 0; i < min(tensors, kMost); ++i) sum += all[i].element_bytes;
    return sum;
  }
  [[nodiscard]] constexpr u32 bytes() const { return bytes(count()); }
  [[nodiscard]] constexpr u32 widest_element() const {
    u32 widest = 0;
    for (const Staged& it : all) widest = max<u32>(widest, it.element_bytes);
    return widest;
  }
  /// Of the epilogue's output or input in `slot`; 0 if it is not staged.
  [[nodiscard]] constexpr u32 place_of_output(u32 slot) const { return find(slot, 1, outputs); }
  [[nodiscard]] constexpr u32 place_of_input(u32 slot) const {
    return find(slot, outputs, count());
  }
  [[nodiscard]] constexpr u32 find(u32 slot, u32 first, u32 end) const {
    for (u32 i = first; i < min(end, kMost); ++i) {
      if (all[i].slot == slot) return i;
    }
    return 0;
  }
  constexpr void drop_last() {
    all[count() - 1] = {};
    --(inputs > 0 ? inputs : outputs);
  }
  constexpr bool operator==(const StagedTensors&) const = default;
};

/// Each consumer warp has a ring of slots for a staged tensor. A slot holds a chunk, as a box.
struct SlotRing {
  Staged tensor;
  bool transposed;
  u32 columns;
  u32 slots;
  u32 start;  // Of the first warp's, in shared memory.

  [[nodiscard]] constexpr Box box() const {
    return transposed ? Box{kWarpRows, columns} : Box{columns, kWarpRows};
  }
  [[nodiscard]] constexpr u32 line_bytes() const { return box().length * tensor.element_bytes; }
  [[nodiscard]] constexpr u32 slot_bytes() const { return box().lines * line_bytes(); }
};

}  // namespace heddle::abi::hopper
