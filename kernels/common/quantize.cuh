#pragma once

// A thread holds a run of each of a few rows of a tile. `JoinsRows` and `JoinsColumns` say which
// ways a scale is shared.

#include "kernels/abi/quantize.hpp"
#include "kernels/common/arithmetic.cuh"

namespace heddle::kernel::quantize {

using namespace abi::quantize;

template <class Input, class Output, bool JoinsRows, bool JoinsColumns>
class Share {
 public:
  Share(const Arguments& arguments, u64 tile)
      : arguments_(arguments),
        batch_(static_cast<u32>(tile / arguments.across() / arguments.down())),
        row_(static_cast<u32>(tile / arguments.across() % arguments.down()) * kSpan +
             thread_index() / kAcross),
        column_(static_cast<u32>(tile % arguments.across()) * kSpan +
                thread_index() % kAcross * kRun) {}

  void load() {
#pragma unroll
    for (u32 i = 0; i < kRows; ++i) {
      const Input* from = arguments_.x.at<Input>(batch_, row_ + i * kDown, column_);
      if (arguments_.loads_runs) {
        if (inside(i, 0)) x_[i] = bit_cast<Run>(*reinterpret_cast<const Bits<sizeof(Run)>*>(from));
        continue;
      }
#pragma unroll
      for (u32 j = 0; j < kRun; ++j) {
        if (inside(i, j)) x_[i].values[j] = from[j * arguments_.x.column_stride];
      }
    }
  }

  /// Gives every thread the scales that this tile alone would have.
  void measure() {
#pragma unroll
    for (u32 i = 0; i < kRows; ++i) {
#pragma unroll
      for (u32 j = 0; j < kRun; ++j)
        scale(i, j) = max(scale(i, j), bit_cast<u32>(widen(x_[i].values[j])) & kMagnitude);
    }
    if constexpr (JoinsColumns) join_columns();
    if constexpr (JoinsRows) join_rows();
#pragma unroll
    for (u32& it : scales_) it = scale_for(it, Output::kFormat);
  }

  /// Calls `use` with each scale, and its place in memory. If `once`, only one thread has each.
  void for_each_scale(bool once, auto use) {
    const bool is_first =
        (!JoinsRows || row_ % kSpan == 0) && (!JoinsColumns || column_ % kSpan == 0);
#pragma unroll
    for (u32 index = 0; index < kScales; ++index) {
      const u32 i = JoinsRows ? 0 : index;
      const u32 j = JoinsColumns ? 0 : index;
      if ((once && !is_first) || !inside(i, j)) continue;
      use(scales_[index],
          arguments_.scales.at<u32>(batch_, JoinsRows ? row_ / kSpan : row_ + i * kDown,
                                    JoinsColumns ? column_ / kSpan : column_ + j));
    }
  }

  void store() {
#pragma unroll
    for (u32 i = 0; i < kRows; ++i) {
      Pack<f32, kRun> values;
#pragma unroll
      for (u32 j = 0; j < kRun; ++j)
        values.values[j] = widen(x_[i].values[j]) / bit_cast<f32>(scale(i, j));
      const Bits<kRun> bytes = narrow<Output>(values);
      u8* to = arguments_.quantized.at<u8>(batch_, row_ + i * kDown, column_);
      if (arguments_.stores_runs) {
        if (inside(i, 0)) *reinterpret_cast<Bits<kRun>*>(to) = bytes;
        continue;
      }
#pragma unroll
      for (u32 j = 0; j < kRun; ++j) {
        if (inside(i, j))
          to[j * arguments_.quantized.column_stride] = bit_cast<Pack<u8, kRun>>(bytes).values[j];
      }
    }
  }

 private:
  static_assert(JoinsRows || JoinsColumns);
  using Run = Pack<Input, kRun>;
  static constexpr u32 kRows = kSpan / kDown;
  static constexpr u32 kScales = (JoinsRows ? 1 : kRows) * (JoinsColumns ? 1 : kRun);

  [[nodiscard]] bool inside(u32 i, u32 j) const {
    return row_ + i * kDown < arguments_.rows && column_ + j < arguments_.columns;
  }
  u32& scale(u32 i, u32 j) { return scales_[(JoinsRows ? 0 : i) + (JoinsColumns ? 0 : j)]; }

  void join_columns() {
#pragma unroll
    for (u32& it : scales_) {
#pragma unroll
      for (u32 bit = 1; bit < kAcross; bit *= 2) it = max(it, exchange(it, bit));
    }
  }

  void join_rows() {
    auto& all = Shared{0, 0}.as<u32[kDown][kScales][kAcross]>();
    sync_block();  // The last tile's have been read.
#pragma unroll
    for (u32 j = 0; j < kScales; ++j)
      all[thread_index() / kAcross][j][thread_index() % kAcross] = scales_[j];
    sync_block();
#pragma unroll 4
    for (const auto& other : all) {
#pragma unroll
      for (u32 j = 0; j < kScales; ++j)
        scales_[j] = max(scales_[j], other[j][thread_index() % kAcross]);
    }
  }

  const Arguments& arguments_;
  u32 batch_;
  u32 row_;
  u32 column_;
  Run x_[kRows]{};
  u32 scales_[kScales]{};
};

template <class Input, class Output, bool JoinsRows, bool JoinsColumns>
void quantize(const Arguments& arguments) {
  const Pass pass = arguments.pass;
  for (u64 tile = block_index(); tile < arguments.tiles(); tile += block_count()) {
    Share<Input, Output, JoinsRows, JoinsColumns> share{arguments, tile};
    if (pass != Pass::clear) share.load();
    if (pass != Pass::cast) share.measure();
    share.for_each_scale(pass != Pass::cast, [&](u32& scale, u32* place) {
      if (pass == Pass::measure) {
        raise_to(place, scale);
      } else if (pass == Pass::cast) {
        scale = *place;
      } else {
        *place = scale;
      }
    });
    if (pass == Pass::all || pass == Pass::cast) share.store();
  }
}

}  // namespace heddle::kernel::quantize
