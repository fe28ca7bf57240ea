// The portable kernel's variants, on a GPU of either maker.

#include "runtime/registry.hpp"
#include "tests/variants.hpp"

namespace heddle::test {
namespace {

class PortableVariant : public OnGpu, public testing::WithParamInterface<std::size_t> {};

/// Nearer to other sizes by multiples of 16, so that the alignments and the kernel stay the same.
Case laid_out_alike(const Case& problem, int64_t m, int64_t n, int64_t k) {
  return resized(problem, m, n, k, [](Layout& layout, int64_t rows, int64_t columns) {
    const auto like = [](int64_t old, int64_t size) { return size + (old - 1) % 16 + 1; };
    layout.shape = {like(layout.shape.rows, rows), like(layout.shape.columns, columns), 2};
    const int64_t step = std::min(std::abs(layout.strides.row), std::abs(layout.strides.column));
    const char order = std::abs(layout.strides.column) == step ? 'r' : 'c';
    const auto [row, column, batch] = Layout::stacked(layout.type, layout.shape, order).strides;
    layout.strides = {step * row, (layout.strides.column < 0 ? -step : step) * column,
                      step * batch};
  });
}

TEST_P(PortableVariant, IsRightAroundEveryTileEdge) {
  if (emulated()) open("hip:" + std::to_string((GetParam() + GetParam() / 6) % 3));
  const auto [problem, options] =
      portable_variant(GetParam(), detail::processor_of(device()).target().architecture);
  expect_right(problem, options);

  const detail::Knobs knobs = detail::knobs_of(options.config);
  const int64_t ring = abi::round_up(knobs.tile_k * knobs.stages, 16);
  expect_right(laid_out_alike(problem, 0, 0, 0), options);
  expect_right(laid_out_alike(problem, knobs.tile_m - 16, knobs.tile_n, ring - 16), options);
  expect_right(laid_out_alike(problem, knobs.tile_m, knobs.tile_n - 16, ring), options);
}

INSTANTIATE_TEST_SUITE_P(, PortableVariant, testing::Range(std::size_t{0}, kPortableVariants));

TEST_F(OnGpu, PinnedWarpsOrdersGridsAndStages) {
  for (const char* pins : {"kernel=portable,tile=32x64x64,blocks=1,persistent=no",
                           "tile=16x16x64,stages=8,grid=2,band=3,bands=columns,swap=yes",
                           "tile=256x32x32,warps=8x1,stages=3,schedule=pingpong,grid=1",
                           "tile=32x64x128,warps=1x2,dies=7,grid=100,band=1000"}) {
    expect_right(plain(300, 104, 520, "crr", Type::bf16, {}, 2), {.config = Config{pins}});
  }
}

}  // namespace
}  // namespace heddle::test
