// What `gemm` computes, on every device.

#include <cmath>
#include <numeric>

#include "runtime/registry.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

HEDDLE_ON_EACH_DEVICE(Gemm);

TEST_P(Gemm, EveryLayout) {
  for (const char* layout : kLayouts) expect_right(plain(200, 136, 328, layout));
}

TEST_P(Gemm, OneRowColumnOrStep) {
  for (const char* layout : {"rcr", "crc"}) {
    expect_right(plain(1, 1, 1, layout));
    expect_right(plain(1, 300, 77, layout));
    expect_right(plain(300, 1, 77, layout));
    expect_right(plain(70, 90, 1, layout));
  }
}

TEST_P(Gemm, AlphaAndBeta) {
  Case problem = plain(150, 168, 300, "rcr", Type::f16, Type::f16, 2);
  problem.alpha = -0.5;
  expect_right(problem);
  problem.beta = 3;
  problem.c = Layout::stacked(Type::f32, problem.d.shape, 'c', 153);
  expect_right(problem);
}

TEST_P(Gemm, CMayBeD) {
  for (const int64_t n : {264, 259}) {
    Case problem = plain(300, n, 600, "crr", Type::bf16, Type::f32);
    problem.c_is_d = true;
    problem.beta = 1;
    expect_right(problem);
  }
}

TEST_P(Gemm, InputsAreBroadcast) {
  Case problem = plain(72, 88, 96, "rcr", Type::bf16, {}, 5);
  problem.b.shape.batch = 1;
  problem.c = problem.d;
  problem.c->strides = {0, 1, 0};  // A bias.
  problem.beta = 1;
  expect_right(problem);
  problem.a.strides.batch = 0;
  expect_right(problem);
}

TEST_P(Gemm, BatchesMayInterleave) {
  Case problem = plain(100, 64, 64, "rrr", Type::bf16, {}, 4);  // Heads side by side in each row.
  problem.a.strides = problem.b.strides = problem.d.strides = {256, 1, 64};
  expect_right(problem);
}

TEST_P(Gemm, ABatchAboveTheGridLimit) {
  if (emulated()) GTEST_SKIP() << "too slow on the emulator";
  expect_right(plain(3, 8, 8, "rcr", Type::f16, {}, 70'000));
}

TEST_P(Gemm, AnEmptyKRunsTheEpilogueOnZeros) {
  Case problem = plain(130, 72, 0);
  expect_right(problem);
  problem.c = problem.d;
  problem.beta = 2;
  expect_right(problem);
}

TEST_P(Gemm, AnEmptyInputMayHaveAnyAddress) {
  Operands operands{plain(8, 8, 0, "rcr", Type::f32), stream()};
  void* odd = std::bit_cast<void*>(std::uintptr_t{1});
  gemm(operands.problem.a.view(odd, device()), operands.problem.b.view(odd, device()),
       operands.d.view(0), stream());
  EXPECT_EQ(check(operands).fault, "");
}

TEST_P(Gemm, AnEmptyDIsNoWork) {
  for (const Case& problem :
       {plain(0, 8, 8), plain(8, 0, 8), plain(8, 8, 8, "rcr", Type::f16, {}, 0)}) {
    expect_right(problem);
    gemm(problem.a.view(nullptr, device()), problem.b.view(nullptr, device()),
         problem.d.view(nullptr, device()), stream());
  }
}

TEST_P(Gemm, ATermWithFactorZeroIsNotRead) {
  Case problem = plain(130, 72, 67);
  problem.c = problem.d;
  Operands without_c{problem, stream()};
  without_c.c->poison(stream());
  without_c.multiply();
  EXPECT_EQ(check(without_c).fault, "");

  problem.alpha = 0;
  problem.beta = 1;
  Operands without_product{problem, stream()};
  gemm(problem.a.view(nullptr, device()), problem.b.view(nullptr, device()),
       without_product.d.view(0), stream(), without_product.complete({}));
  EXPECT_EQ(check(without_product).fault, "");
}

TEST_P(Gemm, ManyTilesForEachProcessor) {
  Case problem = on_real_gpu() ? plain(9000, 7000, 200) : plain(2500, 1300, 270);
  problem.values = Values::normal;
  expect_right(problem);
}

TEST_P(Gemm, ALongK) {
  Case problem = plain(24, 40, 100'003, "crr", Type::bf16, Type::f32);
  problem.values = Values::normal;
  expect_right(problem);
}

TEST_P(Gemm, TheSameCallGivesTheSameBits) {
  Case problem = plain(500, 600, 700, "rcr", Type::bf16, Type::f32);
  problem.values = Values::normal;
  Operands operands{problem, stream()};
  Workspace d{device(), 500 * 600 * 4};
  std::vector<std::vector<std::uint32_t>> results;
  for (int i = 0; i < 4; ++i) {
    gemm(operands.a.view(0), operands.b.view(0), problem.d.view(d.data(), device()), stream());
    results.push_back(d.read<std::uint32_t>(stream()));
  }
  EXPECT_EQ(std::ranges::count(results, results[0]), 4);
}

// Each call reads what the last one wrote, and overwrites what the last one read.
TEST_P(Gemm, AChainOfDependentCalls) {
  for (const int n : {512, 509}) {
    constexpr int kRows = 300;
    const int calls = emulated() ? 4 : 40;
    std::vector<std::uint16_t> x(kRows * n);
    std::vector<std::uint16_t> shift(n * n);
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = 0x3c00 + i % 1021;
    for (int i = 0; i < n; ++i) shift[i * n + (i + 1) % n] = 0x3c00;
    std::array<Workspace, 3> memory{Workspace{device()}, Workspace{device(), 2 * x.size()},
                                    Workspace{device()}};
    memory[0].write(x);
    memory[2].write(shift);

    for (int i = 0; i < calls; ++i) {
      gemm(row_major(memory[i % 2].data(), Type::f16, kRows, n),
           row_major(memory[2].data(), Type::f16, n, n),
           row_major(memory[1 - i % 2].data(), Type::f16, kRows, n), stream());
    }
    for (auto row = x.begin(); row != x.end(); row += n) std::rotate(row, row + n - calls, row + n);
    EXPECT_TRUE(memory[0].read<std::uint16_t>(stream()) == x);
  }
}

// Every 16-bit value, NaN and infinity too, times factors that make ties, subnormals and overflows.
TEST_P(Gemm, ConversionsRoundToNearestEven) {
  constexpr int kCount = 1 << 16;
  std::vector<std::uint16_t> patterns(kCount);
  std::iota(patterns.begin(), patterns.end(), 0);
  Workspace every{device()};
  Workspace d{device(), 2 * kCount};
  every.write(patterns);
  for (const auto& [from, to] : {std::pair{Type::f16, Type::f16},
                                 {Type::bf16, Type::bf16},
                                 {Type::f16, Type::bf16},
                                 {Type::bf16, Type::f16}}) {
    for (const double factor : {1.0, 1.5, 0.375}) {
      gemm(ConstView{nullptr, from, {1, 0}, {}, device()},
           ConstView{nullptr, from, {0, kCount}, {}, device()}, row_major(d.data(), to, 1, kCount),
           stream(), {.beta = factor, .c = row_major(every.data(), from, 1, kCount)});
      const std::vector<std::byte> found = d.read<std::byte>(stream());
      for (int i = 0; i < kCount; ++i) {
        const double value =
            factor * harness::decode(from, reinterpret_cast<const std::byte*>(&patterns[i]));
        const double wanted = harness::round_to(to, value);
        const double got = harness::decode(to, &found[2 * i]);
        if (got != wanted && !(std::isnan(got) && std::isnan(wanted)))
          FAIL() << value << " became " << got << " in " << name(to);
      }
    }
  }
}

TEST_P(Gemm, NanStaysInItsRow) {
  std::vector<std::uint16_t> a(16 * 8, 0x3c00);
  a[5 * 8 + 3] = 0x7e00;
  Workspace left{device()};
  Workspace right{device()};
  Workspace d{device(), 16 * 8 * 4};
  left.write(a);
  right.write(std::vector<std::uint16_t>(8 * 8, 0x3c00));
  gemm(row_major(left.data(), Type::f16, 16, 8), row_major(right.data(), Type::f16, 8, 8),
       row_major(d.data(), Type::f32, 16, 8), stream());
  const std::vector<float> found = d.read<float>(stream());
  for (int i = 0; i < 16 * 8; ++i)
    EXPECT_THAT(found[i], testing::NanSensitiveFloatEq(i / 8 == 5 ? NAN : 8));
}

TEST_F(OnGpu, MoreThanFourBillionElements) {
  if (detail::processor_of(device()).target().memory_bytes < int64_t{22} << 30)
    GTEST_SKIP() << "it needs a GPU with 24 GB";
  expect_right(plain(70'000, 62'000, 64));                         // In D,
  expect_right(plain(512, 512, 1, "rcr", Type::f16, {}, 16'500));  // across a batch,
  expect_right(plain(66'001, 24, 66'001));                         // in a repacked A,
  expect_right(plain(24, 66'000, 66'000, "rrr"));                  // in B,
  expect_right(plain(70'001, 62'001, 8));                          // and stored by element.
}

}  // namespace
}  // namespace heddle::test
