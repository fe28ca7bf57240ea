// What is particular to each type, on every device.

#include <cmath>
#include <numeric>

#include "core/types.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

HEDDLE_ON_EACH_DEVICE(Types);

TEST_P(Types, EveryInputWithEveryOutput) {
  for (const Type input : kInputs) {
    for (const Type output : outputs_of(input)) {
      Case problem = plain(136, 200, 1008, "rcr", input, output);
      expect_right(problem);
      problem.values = Values::normal;
      if (input == Type::i8 && output != Type::i32) problem.alpha = 0.001;
      expect_right(problem);
    }
  }
}

TEST_P(Types, WideAndNarrowInputsInOtherLayouts) {
  for (const Type input : {Type::tf32, Type::f32, Type::f64, Type::i8}) {
    for (const char* layout : {"rrc", "ccr"}) {
      Case problem = plain(131, 96, 77, layout, input, {}, 2);
      problem.values = Values::normal;
      problem.c_is_d = true;
      problem.alpha = -3;
      problem.beta = 2;
      expect_right(problem);
    }
  }
}

TEST_P(Types, IntegersWrap) {
  Case problem = plain(8, 8, 40'000, "rcr", Type::i8);
  problem.values = Values::normal;
  problem.c = problem.d;
  problem.alpha = -2'000'000'011;
  problem.beta = 2'147'483'647;
  expect_right(problem);

  // So do the sums themselves.
  constexpr int kDepth = (1 << 17) + 32;
  Workspace lowest{device()};
  Workspace d{device(), 4};
  lowest.write(std::vector<std::int8_t>(kDepth, -128));
  const View a = row_major(lowest.data(), Type::i8, 1, kDepth);
  gemm(a, a.transposed(), row_major(d.data(), Type::i32, 1, 1), stream());
  EXPECT_EQ(d.read<std::int32_t>(stream())[0], INT32_MIN + 32 * 128 * 128);
}

/// Each value times one, from A or from B.
std::vector<float> times_one(const std::vector<std::uint32_t>& patterns, Type type, bool from_a,
                             Stream& stream) {
  const auto count = std::ssize(patterns);
  std::vector<std::uint32_t> rows(4 * count);
  for (int64_t i = 0; i < count; ++i) rows[4 * i] = patterns[i];
  Workspace values{stream.device()};
  Workspace one{stream.device()};
  Workspace d{stream.device(), 4 * patterns.size()};
  values.write(rows);
  one.write(std::array{1.0F, 0.0F, 0.0F, 0.0F});
  const View many = row_major(values.data(), type, count, 4);
  const View single = row_major(one.data(), type, 1, 4);
  const View column = row_major(d.data(), Type::f32, count, 1);
  gemm(from_a ? many : single, (from_a ? single : many).transposed(),
       from_a ? column : column.transposed(), stream);
  return d.read<float>(stream);
}

// Ties and their neighbours, up to overflow and NaN. Matrix units may flush subnormals.
TEST_P(Types, Tf32RoundsToNearestEvenAndF32DoesNotRound) {
  std::vector<std::uint32_t> patterns;
  for (const std::uint32_t high : {0x3f80'0000U, 0xbfff'c000U, 0x0080'0000U, 0x7f7f'c000U,
                                   0x7f80'0000U, 0x7fff'c000U, 0xffff'c000U}) {
    for (const std::uint32_t low : {0, 1, 0x0fff, 0x1000, 0x1001, 0x2000, 0x2fff, 0x3000, 0x3fff})
      patterns.push_back(high | low);
  }
  for (const Type type : {Type::tf32, Type::f32}) {
    for (const bool from_a : {true, false}) {
      const std::vector<float> found = times_one(patterns, type, from_a, stream());
      for (std::size_t i = 0; i < patterns.size(); ++i) {
        const double wanted = harness::as_multiplied(type, std::bit_cast<float>(patterns[i]));
        EXPECT_TRUE(found[i] == wanted || (std::isnan(found[i]) && std::isnan(wanted)))
            << std::hex << patterns[i] << " became " << std::bit_cast<std::uint32_t>(found[i])
            << " in " << name(type);
      }
    }
  }
}

}  // namespace
}  // namespace heddle::test
