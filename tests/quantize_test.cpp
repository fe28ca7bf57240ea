#include <cmath>

#include "tests/support.hpp"

namespace heddle::test {
namespace {

using harness::Buffer;

/// Holds a call against the definition, bit for bit.
void expect_quantized(const Layout& from, const Layout& to, const harness::ScaleLayout& table,
                      Stream& stream) {
  const auto buffer = [&](const Layout& layout) {
    return Buffer{stream.device(), layout, 1, harness::Pool::of(layout.type, Values::normal, 'a')};
  };
  Buffer x = buffer(from);
  Buffer quantized = buffer(to);
  Buffer scales = buffer(table.values);
  x.fill(stream);
  quantized.poison(stream);
  scales.poison(stream);
  quantize(x.view(0), quantized.view(0), scales.view(0), table.block, stream);
  stream.synchronize();

  const auto [rows, columns, batch] = from.shape;
  const auto most = static_cast<float>(harness::round_to(to.type, HUGE_VAL));
  Buffer::Snapshot found{quantized, 0};
  Buffer::Snapshot found_scales{scales, 0};
  for (int64_t matrix = 0; matrix < batch; ++matrix) {
    std::map<std::pair<int64_t, int64_t>, float> wanted;
    const auto each = [&](auto visit) {
      for (int64_t i = 0; i < rows * columns && !testing::Test::HasFailure(); ++i) {
        visit(i / columns, i % columns,
              static_cast<float>(x.number(0, matrix, i / columns, i % columns)),
              wanted[{i / columns / table.block.rows, i % columns / table.block.columns}]);
      }
    };
    each([&](int64_t, int64_t, float value, float& scale) {
      scale = std::max({scale, std::abs(value) / most, 0x1p-126F});
    });
    for (const auto& [block, scale] : wanted)
      ASSERT_EQ(found_scales.at(matrix, block.first, block.second), scale);
    each([&](int64_t row, int64_t column, float value, float scale) {
      ASSERT_EQ(found.at(matrix, row, column), harness::round_to(to.type, value / scale))
          << row << ", " << column;
    });
  }
  EXPECT_EQ(found.stray_write(), std::nullopt);
  EXPECT_EQ(found_scales.stray_write(), std::nullopt);
}

HEDDLE_WITH_SEEDS(RandomQuantize, 2U);

TEST_P(RandomQuantize, IsAsDefined) {
  harness::Dice dice{seed()};
  for (const ScaleBlock of_a : kScaleBlocks) {
    for (const ScaleBlock block : {of_a, of_a.transposed()}) {
      const Shape shape{dice.extent(), dice.extent(), pick(dice, {1, 1, 2})};
      const Layout from = dice.layout(pick(dice, {Type::f16, Type::bf16, Type::f32}), shape, true);
      const Layout to = dice.layout(pick(dice, kFp8), shape, false);
      const Layout scales =
          dice.layout(Type::f32, harness::ScaleLayout::of(shape, block).values.shape, false);
      SCOPED_TRACE(text(Case{from, to, scales}));
      expect_quantized(from, to, {scales, block}, stream());
    }
  }
}

HEDDLE_ON_EACH_DEVICE(Quantize);

TEST_P(Quantize, WholeVectorsWithEachBlock) {
  const Layout from = Layout::stacked(Type::bf16, {130, 264}, 'r');
  const Layout to = Layout::stacked(Type::e4m3, from.shape, 'r');
  for (const ScaleBlock block :
       {ScaleBlock::tensor(), ScaleBlock::row(), ScaleBlock::column(), ScaleBlock{1, 128}})
    expect_quantized(from, to, harness::ScaleLayout::of(from.shape, block), stream());
}

TEST_P(Quantize, ZerosStayZerosAndNanStaysInItsBlock) {
  for (const int64_t columns : {0, 8, 136}) {
    std::vector<float> values(3 * columns);
    if (columns > 0) std::tie(values[columns + 1], values.back()) = std::pair{NAN, -896};
    Workspace x{device()};
    Workspace quantized{device(), values.size()};
    Workspace scales{device(), 3 * sizeof(float)};
    x.write(values);
    quantize(row_major(x.data(), Type::f32, 3, columns),
             row_major(quantized.data(), Type::e4m3, 3, columns),
             row_major(scales.data(), Type::f32, 1, 3), ScaleBlock::row(), stream());
    const std::vector<float> found = scales.read<float>(stream());
    EXPECT_EQ(found[0], 0x1p-126F);
    if (columns == 0) continue;
    EXPECT_TRUE(std::isnan(found[1]));
    EXPECT_EQ(found[2], 2);
    const std::vector<std::uint8_t> bytes = quantized.read<std::uint8_t>(stream());
    EXPECT_EQ(std::count(bytes.begin(), bytes.begin() + columns, 0), columns);
    EXPECT_EQ(bytes[columns] & 0x7f, 0x7f);
    EXPECT_EQ(bytes.back(), 0xfe);
  }
}

TEST_P(Quantize, ToFourBits) {
  std::vector<float> rows(2UL * 35);
  std::ranges::copy(std::array{14.F, -14.F, 1.F, 3.F, -5.2F}, rows.begin());  // With two ties.
  rows[34] = -0.875F;
  rows[35 + 33] = NAN;
  Workspace x{device()};
  Workspace bytes{device()};
  Workspace scales{device(), 4 * sizeof(float)};
  x.write(rows);
  const View from = row_major(x.data(), Type::f32, 2, 35);
  const View table = row_major(scales.data(), Type::f32, 2, 2);
  for (const Type type : {Type::i4, Type::u4}) {
    bytes.write(std::vector<std::uint8_t>(38, 0x55));
    const View to = row_major(bytes.data(), type, 2, 35, 38);
    type == Type::i4
        ? quantize(from, to, table, {1, 32}, stream())
        : quantize(from.transposed(), to.transposed(), table.transposed(), {32, 1}, stream());
    std::vector<std::uint8_t> wanted(38);
    std::ranges::copy(std::array{0x97, 0x20, 0x0d}, wanted.begin());
    wanted[17] = 0x09;
    for (std::uint8_t& it : wanted) it ^= type == Type::u4 ? 0x88 : 0;
    wanted[18] = wanted[37] = 0x55;
    EXPECT_EQ(bytes.read<std::uint8_t>(stream()), wanted);
    EXPECT_THAT(scales.read<float>(), testing::ElementsAre(2, 0.125, 0x1p-126, testing::IsNan()));
  }
  const auto quantizing = [&](int64_t leading, ScaleBlock block) {
    return [=, this, to = row_major(bytes.data(), Type::i4, 2, 35, leading)] {
      quantize(from, to, table, block, stream());
    };
  };
  EXPECT_THAT(quantizing(35, {1, 32}), refuses("each row must be contiguous, and start on a byte"));
  EXPECT_THAT(quantizing(36, {1, 24}), refuses("block is 1 x 24"));
}

}  // namespace
}  // namespace heddle::test
