// Faults that users of other GEMM libraries have reported, where no other test would show them.

#include <unistd.h>

#include "gpu/disk_cache.hpp"
#include "harness/absent_gpu.hpp"
#include "plan/gpu.hpp"
#include "tests/fusions.hpp"
#include "tests/numbers.hpp"

namespace heddle::test {
namespace {

HEDDLE_ON_EACH_DEVICE(Reported);

TEST(ReportedPlan, GroupsOfKMayHaveOverTwoBillionElements) {
  const Case problem = grouped(plain(8192, 128, 300'000, "crr", Type::e4m3, Type::f32),
                               Groups::Of::k, {100'000, 300'000});
  const detail::Request request = harness::request_for(problem);
  EXPECT_EQ(request.problem.m() * request.problem.k(), 2'457'600'000);
  EXPECT_FALSE(plan_gpu(request, harness::gpu_of("sm_90a"), 1).empty());
}

TEST_P(Reported, APlanForAlignedTensorsDoesNotServeOthers) {
  Case problem = named("bias_residual", 64, 64, 64);
  expect_right(problem);
  for (Layout& input : problem.fusion.in) {
    input.offset = 1;
    expect_right(problem);
  }
}

TEST_P(Reported, PartsThatCancelAreNotRoundedFirst) {
  Numbers terms{1, 1024};
  std::tie(terms.values[0], terms.values[1], terms.values[1023]) = std::tuple{4096, 1, -4096};
  Uploaded a{device(), Type::bf16, terms};
  Uploaded b{device(), Type::bf16, {1024, 8, std::vector<double>(8192, 1)}};
  Uploaded d{device(), Type::bf16, {1, 8}};
  gemm(a.view(), b.view(), d.view(), stream(), {.config = Config{"split=2,parts=parallel"}});
  EXPECT_EQ(d.differences({1, 8, std::vector<double>(8, 1)}, stream()), 0);
}

TEST_P(Reported, ASplitOfFourBitWeightsRepeatsItsBits) {
  Case problem =
      packed(plain(1, 512, on_real_gpu() ? 8192 : 512, "rcr", Type::f16, Type::f32), Type::i4, 128);
  problem.values = Values::normal;
  Operands operands{problem, stream()};
  const auto run = [&] {
    operands.multiply({.config = Config{"split=4"}});
    stream().synchronize();
    harness::Buffer::Snapshot d{operands.d, 0};
    return Numbers{1, 512}.map([&](double, auto row, auto column) { return d.at(0, row, column); });
  };
  const Numbers first = run();
  for (int again = 0; again < (on_real_gpu() ? 30 : 1); ++again)
    ASSERT_EQ(run().values, first.values);
}

// The launches overlap, so a warp that read early would find the last round's numbers.
TEST_P(Reported, EndsAndABiasMayComeFromTheLaunchBefore) {
  constexpr int64_t kRows = 64;
  const int64_t depth = on_real_gpu() ? 4096 : 32;
  const auto filled = [](int64_t rows, int64_t columns, double value) {
    return Numbers{rows, columns, std::vector<double>(rows * columns, value)};
  };
  const auto last_is = [&](double value) {
    return filled(1, depth, 0).map([&](double, auto, auto k) {
      return k == depth - 1 ? value : 0;
    });
  };
  Uploaded ones{device(), Type::i8, filled(depth, 16, 1)};
  Uploaded count{device(), Type::i8, last_is(0)};
  Uploaded counts{device(), Type::i32, {1, 16}};
  Uploaded x{device(), Type::f16, filled(kRows, 16, 1)};
  Uploaded w{device(), Type::f16, filled(16, 16, 1)};
  Uploaded y{device(), Type::f32, {kRows, 16}};
  const ConstView end{counts.view().data(), Type::i32, {1, 1}, {1, 1}, device()};
  for (int round = 1; round <= (on_real_gpu() ? 60 : 2); ++round) {
    count.write(last_is(round));
    gemm(count.view(), ones.view(), counts.view(), stream());
    gemm(x.view(), w.view(), y.view(), stream(),
         {.epilogue = epilogues::bias(counts.view()), .groups = Groups{end}});
    const Numbers expected = filled(kRows, 16, 0).map([&](double, auto row, auto) {
      return row < round ? 16 + round : 0;
    });
    ASSERT_EQ(y.differences(expected, stream()), 0) << round;
  }
}

TEST_F(OnGpu, ProcessesWithNoToolsShareAColdCacheThatAKilledOneHasUsed) {
  const TemporaryFolder cache;
  const std::string call =
      fmt::format("env HEDDLE_CACHE_DIR='{}' {} '{}' gemm -m 64 -n 64 -k 64 --repeat 1 --device {}",
                  cache.path.string(), emulated() ? "" : "PATH=", HEDDLE_PROGRAM, device().name());
  run("timeout --foreground -s KILL 0.8 " + call);
  const Outcome all = run(fmt::format("for i in 1 2 3; do {} || echo failed & done; wait", call));
  EXPECT_THAT(all.out, testing::Not(testing::HasSubstr("failed"))) << all.errors;
  EXPECT_THAT(run("HEDDLE_LOG=1 " + call).errors,
              testing::AllOf(testing::HasSubstr("from the cache"),
                             testing::Not(testing::HasSubstr("compiled"))));
}

TEST(ReportedCache, OneThatWasBuiltIntoAnImageIsReadByAnyUser) {
  const TemporaryFolder folder;
  const detail::gpu::DiskCache cache{folder.path};
  cache.store("built", "binary");
  ASSERT_EQ(run(fmt::format("chmod -R a+rX,a-w '{}'", folder.path.string())).status, 0);
  expect_in_child([&] {
    constexpr uid_t kNobody = 65534;
    ASSERT_TRUE(geteuid() != 0 || setuid(kNobody) == 0);
    cache.store("new", "binary");
    EXPECT_EQ(cache.find("new"), std::nullopt);
    EXPECT_EQ(cache.find("built"), "binary");
  });
  run(fmt::format("chmod u+w '{}'", folder.path.string()));
}

}  // namespace
}  // namespace heddle::test
