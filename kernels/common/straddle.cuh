#pragma once

// Loads of 16 bytes from an address that is aligned only to its elements.

#include "kernels/arch/arch.cuh"

namespace heddle::kernel {

/// The two aligned vectors that the bytes lie in. They are put together only when they are needed,
/// so that many loads can be under way.
class Straddle {
 public:
  using Vector = Bits<16>;

  /// Takes `count` elements, if that many fit. Only vectors that hold some of them are read, and
  /// none that passes `end`, where a memory checker would object.
  template <class Element>
  void load(const Element* from, int count, const void* end) {
    const auto offset = static_cast<int>(reinterpret_cast<u64>(from) % kBytes);
    const int bytes = min<int>(count, kBytes / sizeof(Element)) * static_cast<int>(sizeof(Element));
    const auto* first = reinterpret_cast<const Vector*>(reinterpret_cast<const u8*>(from) - offset);
    if (count > 0 && first + 2 > end) return gather(from, 1, count);
    low_ = high_ = Vector{};
    if (count > 0) low_ = first[0];
    if (count > 0 && offset + bytes > kBytes) high_ = first[1];
    offset_and_size_ = count > 0 ? offset + kBytes * bytes : 0;
  }

  /// Reads only `count` elements, one by one. The rest are zeros.
  template <class Element>
  void gather(const Element* from, i64 stride, int count) {
    constexpr int kElements = sizeof(Vector) / sizeof(Element);
    Pack<Element, kElements> elements{};
#pragma unroll
    for (int i = 0; i < kElements; ++i) {
      if (i < count) elements.values[i] = from[i * stride];
    }
    offset_and_size_ = kBytes * kBytes;
    low_ = bit_cast<Vector>(elements);
    high_ = Vector{};
  }

  /// Past the count, it has zeros if it is `Cleared`, and otherwise anything.
  template <bool Cleared>
  [[nodiscard]] Vector bytes() const {
    // Registers cannot be indexed, so they move down by each bit of the offset in turn.
    u32 words[8];
#pragma unroll
    for (u32 i = 0; i < 8; ++i) words[i] = bit_cast<Words>(i < 4 ? low_ : high_).values[i % 4];
#pragma unroll
    for (u32 by = 2; by > 0; --by) {
#pragma unroll
      for (u32 i = 0; i < 4 + by; ++i)
        words[i] = (offset_and_size_ & 4 * by) != 0 ? words[i + by] : words[i];
    }
    Words shifted;
#pragma unroll
    for (u32 i = 0; i < 4; ++i) {
      shifted.values[i] =
          static_cast<u32>((u64{words[i + 1]} << 32 | words[i]) >> offset_and_size_ % 4 * 8);
    }
    if (const u32 size = offset_and_size_ / kBytes; Cleared && size < kBytes) {
#pragma unroll
      for (u32 i = 0; i < 4; ++i) {
        shifted.values[i] &= (u64{1} << 8 * min(size - min(size, 4 * i), 4U)) - 1;
      }
    }
    return bit_cast<Vector>(shifted);
  }

 private:
  static constexpr int kBytes = sizeof(Vector);
  using Words = Pack<u32, 4>;

  Vector low_;
  Vector high_;
  u32 offset_and_size_;  // In bytes. They share a register.
};

}  // namespace heddle::kernel
