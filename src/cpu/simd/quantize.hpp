#pragma once

// One pass over one tile. Its scales lie along its rows, or its columns, or it has only one.

#include "cpu/simd/blocks.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

class QuantizedTile {
 public:
  QuantizedTile(const Quantization& call, const Tile& tile)
      : call_(call),
        tile_(tile),
        by_row_(call.block.rows == 1),
        by_column_(call.block.columns == 1) {}

  void load() {
    if (tile_.columns % kWidth != 0) clear(x_, tile_.rows * kPitch);
    read_block(x_, kPitch, call_.x, call_.x_data, tile_);
  }

  void find_largest() {
    for (int64_t row = 0; row < tile_.rows; ++row) {
      Words of_row{};
      for (int64_t column = 0; column < tile_.columns; column += kWidth) {
        const Words magnitudes = words_at(x_ + row * kPitch + column) & abi::quantize::kMagnitude;
        of_row = larger(of_row, magnitudes);
        if (by_column_) store(scales_ + column, larger(words_at(scales_ + column), magnitudes));
      }
      abi::u32& own = scales_[by_row_ ? row : 0];
      for (int lane = 0; !by_column_ && lane < kWidth; ++lane) own = abi::max(own, of_row[lane]);
    }
  }

  /// Calls `use` with each scale, and its place in memory.
  void for_each_scale(const abi::Tensor& scales, auto use) {
    for (int64_t i = 0; i < (by_row_ ? tile_.rows : by_column_ ? tile_.columns : 1); ++i) {
      use(scales_[i],
          scales.at<abi::u32>(tile_.batch, by_row_ ? tile_.row + i : tile_.row / abi::kSpan,
                              by_column_ ? tile_.column + i : tile_.column / abi::kSpan));
    }
  }

  void cast() {
    for (int64_t row = 0; row < tile_.rows; ++row) {
      const Words of_row = Words{} + scales_[by_row_ ? row : 0];
      for (int64_t column = 0; column < tile_.columns; column += kWidth) {
        float* const run = x_ + row * kPitch + column;
        const Words scales = by_column_ ? words_at(scales_ + column) : of_row;
        store(run, HEDDLE_ISA::load<float>(run) / __builtin_bit_cast(Vector<float>, scales));
      }
    }
    write_block(call_.quantized, call_.quantized_data, tile_, x_, kPitch);
  }

 private:
  using Words = Vector<abi::u32>;
  static constexpr int kWidth = kLanes<float>;
  static constexpr int64_t kPitch = abi::kSpan + Panels::kPadding;

  static Words words_at(const void* from) { return HEDDLE_ISA::load<abi::u32>(from); }
  static Words larger(Words x, Words y) { return x < y ? y : x; }

  const Quantization& call_;
  const Tile& tile_;
  bool by_row_;
  bool by_column_;
  float x_[abi::kSpan * kPitch];
  abi::u32 scales_[abi::kSpan]{};
};

inline void quantize(const Quantization& call, const abi::quantize::Arguments& arguments,
                     abi::Fp8 format, const Tile& tile) {
  using abi::quantize::Pass;
  const Pass pass = arguments.pass;
  QuantizedTile it{call, tile};
  if (pass != Pass::clear) it.load();
  if (pass == Pass::all || pass == Pass::measure) it.find_largest();
  it.for_each_scale(arguments.scales, [&](abi::u32& scale, abi::u32* place) {
    scale = pass == Pass::cast ? *place : abi::quantize::scale_for(scale, format);
    if (pass == Pass::all || pass == Pass::clear) *place = scale;
    if (pass != Pass::measure) return;
    for (abi::u32 seen = 0; seen < scale;) seen = __sync_val_compare_and_swap(place, seen, scale);
  });
  if (pass == Pass::all || pass == Pass::cast) it.cast();
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
