// The checker must be able to fail.

#include <cmath>

#include "harness/interval.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

using Checker = OnCpu;
using testing::HasSubstr;

Case normal(int64_t m, int64_t n, int64_t k) {
  Case problem = plain(m, n, k);
  problem.values = Values::normal;
  problem.d.strides.row += 3;
  return problem;
}

std::uint16_t& element(Operands& operands, int64_t row, int64_t column) {
  operands.stream.synchronize();
  return static_cast<std::uint16_t*>(
      operands.d.view(0).data())[row * operands.problem.d.strides.row + column];
}

TEST_F(Checker, CatchesAnOutputThatWasNeverWritten) {
  Operands operands{normal(50, 60, 70), stream()};
  EXPECT_THAT(check(operands).fault, HasSubstr("nan"));
}

TEST_F(Checker, CatchesOneElementTwoPlacesOff) {
  Operands operands{normal(50, 60, 70), stream()};
  operands.multiply();
  EXPECT_EQ(check(operands).fault, "");
  element(operands, 31, 17) += 2;
  EXPECT_THAT(check(operands).fault, HasSubstr("D(31, 17)"));
}

TEST_F(Checker, CatchesAnIntegerThatIsOneOffAndNoneThatWraps) {
  Case problem = plain(4, 4, 4'000'000, "rcr", Type::i8);
  problem.values = Values::normal;
  problem.alpha = 2'000'000'011;
  Operands operands{problem, stream()};
  operands.multiply();
  EXPECT_EQ(check(operands).fault, "");
  static_cast<std::int32_t*>(operands.d.view(0).data())[6] ^= 1;
  EXPECT_THAT(check(operands).fault, HasSubstr("D(1, 2)"));
}

TEST_F(Checker, CatchesTf32ThatWasNotRounded) {
  Case problem = plain(50, 60, 70, "rcr", Type::tf32);
  problem.values = Values::normal;
  Operands operands{problem, stream()};
  problem.a.type = problem.b.type = Type::f32;
  gemm(problem.a.view(operands.a.view(0).data(), device()),
       problem.b.view(operands.b.view(0).data(), device()), operands.d.view(0), stream());
  EXPECT_THAT(check(operands).fault, HasSubstr("should be"));
}

TEST_F(Checker, CatchesOneDroppedStepOfK) {
  Operands operands{normal(50, 60, 8192), stream()};
  Case shorter = operands.problem;
  shorter.a.shape.columns = shorter.b.shape.rows = 8191;
  gemm(shorter.a.view(operands.a.view(0).data(), device()),
       shorter.b.view(operands.b.view(0).data(), device()), operands.d.view(0), stream());
  EXPECT_THAT(check(operands).fault, HasSubstr("should be"));
}

TEST_F(Checker, CatchesAWriteInAGapOrAGuardBand) {
  for (const int64_t column : {-1, 60, 63 * 50 + 100}) {
    Operands operands{normal(50, 60, 70), stream()};
    operands.multiply();
    element(operands, 0, column) = 0;
    EXPECT_THAT(check(operands).fault,
                HasSubstr("outside D was written, " + std::to_string(column)));
  }
}

TEST_F(Checker, ASampleHasTheCorners) {
  Operands operands{normal(1500, 1500, 8), stream()};
  operands.multiply();
  element(operands, 1499, 1499) ^= 0x8000;
  EXPECT_THAT(check(operands).fault, HasSubstr("D(1499, 1499)"));
}

TEST_F(Checker, ASampleReachesEveryLargeTile) {
  Case problem = normal(40'000, 256, 8);
  problem.a.shape.columns = problem.b.shape.rows = 4096;  // So long that the sample is thin.
  problem.a.strides = problem.b.strides = {1, 1};
  problem.alpha = 0;
  Operands operands{problem, stream()};
  for (const int64_t top : {128, 17 * 128, 300 * 128}) {
    operands.multiply();
    for (int i = 0; i < 128 * 128; ++i) element(operands, top + i / 128, 64 + i % 128) = 0x3f80;
    EXPECT_THAT(check(operands).fault, HasSubstr("is 1, and should be"));
  }
}

TEST(Reference, AddsManyLikeTermsWithoutDrifting) {
  harness::Reduction sum{false, Type::f64};
  for (int i = 0; i < 1'000'000; ++i) sum.add({0.1, 0.1});
  EXPECT_TRUE(sum.result().admits(1e5, Type::f64));
  EXPECT_FALSE(sum.result().admits(1e5 + 1e-6, Type::f64));
}

TEST(Numbers, MatchKnownEncodings) {
  for (const auto& [type, value, word] : std::vector<std::tuple<Type, double, std::uint64_t>>{
           {Type::f16, 1, 0x3c00},
           {Type::f16, -65504, 0xfbff},
           {Type::f16, 0x1p-24, 1},
           {Type::f16, 0, 0},
           {Type::f16, HUGE_VAL, 0x7c00},
           {Type::i8, -128, 0x80},
           {Type::i32, -2, 0xffff'fffe},
           {Type::bf16, -2.5, 0xc020},
           {Type::f32, 0.1F, std::bit_cast<std::uint32_t>(0.1F)},
           {Type::f64, -0.1, std::bit_cast<std::uint64_t>(-0.1)}}) {
    std::uint64_t encoded = 0;
    harness::encode(type, value, reinterpret_cast<std::byte*>(&encoded));
    EXPECT_EQ(encoded, word);
    EXPECT_EQ(harness::decode(type, reinterpret_cast<const std::byte*>(&word)), value);
  }
  EXPECT_EQ(harness::round_to(Type::i32, 0x1p31), -0x1p31);
  EXPECT_EQ(harness::as_multiplied(Type::tf32, 2049), 2048);
  EXPECT_EQ(harness::as_multiplied(Type::tf32, 2051), 2052);
  EXPECT_EQ(harness::round_to(Type::bf16, 257), 256);
  EXPECT_EQ(harness::round_to(Type::bf16, 259), 260);
  EXPECT_EQ(harness::round_to(Type::f16, 65520), HUGE_VAL);
}

}  // namespace
}  // namespace heddle::test
