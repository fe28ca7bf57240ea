// The GPU planners, with no GPU.

#include <set>

#include "gpu/gemm.hpp"
#include "tests/variants.hpp"

namespace heddle::test {
namespace {

std::vector<detail::GpuChoice> plan_for(const Case& problem, const GemmOptions& options = {},
                                        const std::string& architecture = "sm_90a") {
  return plan_gpu(request_for(problem, options), gpu_of(architecture));
}

detail::Routes routes_for(const Case& problem) {
  return route(request_for(problem).problem, SIZE_MAX).value();
}

detail::Knobs pick_for(const Case& problem, const GemmOptions& options = {}) {
  return knobs_of(plan_gpu(request_for(problem, options), gpu_of("sm_90a"), 1).front());
}

TEST(Planner, EveryProblemHasChoicesThatFitAndRoundTrip) {
  std::mt19937 random{2};
  const auto extent = [&] {
    return static_cast<int64_t>(1 + random() % (1U << (1 + random() % 18)));
  };
  for (int trial = 0; trial < 80; ++trial) {
    const Type input = pick(random, kInputs);
    const Case problem = plain(extent(), extent(), extent(), pick(random, kLayouts), input,
                               pick(random, outputs_of(input)), pick(random, {1, 7}));
    const auto [architecture, kilobytes] = pick(
        random,
        {std::pair{"sm_90a", 227}, {"sm_80", 163}, {"sm_89", 99}, {"gfx942", 64}, {"gfx950", 160}});
    SCOPED_TRACE(text(problem) + " on " + architecture);
    GemmOptions options{.scratch = {.limit = pick(random, {SIZE_MAX, SIZE_MAX, std::size_t{0}})},
                        .batch_invariant = random() % 4 == 0,
                        .max_sms = pick(random, {0, 0, 1, 7, 120})};
    const std::vector<detail::GpuChoice> choices = plan_for(problem, options, architecture);
    for (const detail::GpuChoice& choice : choices) {
      ASSERT_LE(std::visit([](const auto& it) { return it.config.shared_bytes(); }, choice),
                kilobytes << 10);
      ASSERT_GT(common(choice).grid, 0);
      ASSERT_LE(common(choice).grid, options.max_sms != 0 ? options.max_sms : detail::kMaxGrid);
      ASSERT_LE(common(choice).deal.partial_bytes,
                std::min<std::size_t>(options.scratch.limit, 56 << 20));
      if (const auto* hopper = std::get_if<detail::HopperChoice>(&choice)) {
        ASSERT_GE(hopper->config.store_slots(), 2);
        ASSERT_GE(hopper->config.stages, 2);
      }
    }
    for (int i = 0; i < 30; ++i) {
      const detail::Knobs knobs = knobs_of(i == 0 ? choices[0] : pick(random, choices));
      options.config = Config{text(knobs)};
      const auto again = plan_for(problem, options, architecture);
      ASSERT_EQ(again.size(), 1) << text(knobs);
      ASSERT_EQ(text(knobs_of(again[0])), text(knobs));
    }
  }
}

TEST(Planner, SplitsKOnlyWhereTilesAreTooFew) {
  EXPECT_GT(pick_for(plain(256, 256, 131072, "crr")).split, 8);
  EXPECT_GT(pick_for(plain(16, 1280, 8192)).cluster_k, 1);
  EXPECT_EQ(pick_for(plain(8192, 8192, 8192)).split, 1);
  EXPECT_EQ(pick_for(plain(64, 64, 64)).split, 1);
}

std::size_t kernels_in_sweep(const std::function<Case(int64_t)>& with_rows) {
  std::set<std::string> kernels;
  for (int64_t m = 1; m <= 16384; m += 1 + m / 30) {
    for (const int64_t rows : {m, abi::round_up(m, 16)}) {
      for (const auto& source :
           detail::gpu::sources_for(request_for(with_rows(rows)), gpu_of("sm_90a")))
        kernels.insert(source.text);
    }
  }
  return kernels.size();
}

TEST(Planner, ASweepOfMNeedsFewKernels) {
  for (const auto& [n, k, layout] : {std::tuple{4096, 4096, "rcr"},
                                     {1280, 8192, "rcr"},
                                     {3001, 1023, "rrr"},
                                     {1280, 8192, "crr"},
                                     {4096, 4096, "rcc"},
                                     {768, 3072, "ccc"}}) {
    EXPECT_LE(kernels_in_sweep([=](int64_t m) { return plain(m, n, k, layout); }), 24)
        << n << " x " << k << " " << layout;
  }
}

TEST(Planner, ASweepOfMWithAColumnMajorCNeedsFewKernels) {
  for (const char order : {'r', 'c'}) {
    for (const bool padded : {false, true}) {
      const auto with_c = [&](int64_t m) {
        Case problem = plain(m, 768, 4096, std::string{"rc"} + order);
        problem.c = Layout::stacked(Type::bf16, problem.d.shape, 'c', padded ? 16384 : m);
        if (order == 'c') problem.d = *problem.c;
        problem.beta = 1;
        return problem;
      };
      EXPECT_LE(kernels_in_sweep(with_c), 24) << order << (padded ? ", padded" : "");
    }
  }
}

TEST(Planner, InvariantPartsFollowFromNAndK) {
  for (const auto& [n, k] : {std::pair{4096, 4096}, {1280, 8192}, {64, 100'000}}) {
    std::set<std::int32_t> splits;
    for (const int64_t m : {1, 100, 9000}) {
      for (const auto& choice : plan_for(plain(m, n, k), {.batch_invariant = true}))
        splits.insert(knobs_of(choice).split);
    }
    EXPECT_EQ(splits.size(), 1);
  }
  const auto streaming = [] {
    plan_for(plain(64, 64, 4096), {.config = Config{"parts=stream"}, .batch_invariant = true});
  };
  EXPECT_THAT(streaming, fails(ErrorCode::unsupported, "batch_invariant needs"));
}

TEST(Planner, EveryKnobIsKept) {
  for (const std::string pin :
       {"kernel=portable", "tile=64x80x64", "instruction=64x112x16", "instruction=16x16x16",
        "warps=2x4",       "stages=3",      "schedule=cooperative",  "cluster=1x2",
        "swap=yes",        "split=7",       "parts=stream",          "parts=serial",
        "cluster_k=3",     "band=2",        "bands=columns",         "dies=2",
        "blocks=2",        "blocks=5",      "persistent=no",         "persistent=yes",
        "grid=10"}) {
    for (const auto& choice : plan_for(plain(1000, 1000, 4096), {.config = Config{pin}}))
      ASSERT_THAT("," + text(knobs_of(choice)) + ",", testing::HasSubstr("," + pin + ","));
  }
}

TEST(Planner, ScratchIs64MiBAndOneCopyAtMost) {
  for (const auto& [m, k] :
       {std::pair{4'000'000, 513}, {100, 1'000'001}, {5000, 4099}, {1 << 24, 3}}) {
    Case problem = plain(m, 128, k);
    problem.b.strides.column = abi::round_up(k, 8);
    for (const detail::GpuChoice& choice : plan_for(problem)) {
      const bool repacks = std::holds_alternative<detail::HopperChoice>(choice);
      const std::size_t bytes = common(choice).deal.partial_bytes +
                                common(choice).deal.counter_bytes +
                                (repacks ? routes_for(problem).scratch_bytes : 0);
      ASSERT_LE(bytes, (64 << 20) + (repacks ? int64_t{m} * k * 2 : 0));
    }
  }
}

TEST(Planner, UnalignedWeightsOfFewRowsAreReadInPlace) {
  EXPECT_EQ(pick_for(plain(8, 14336, 4097)).kernel, detail::Kernel::portable);
  EXPECT_EQ(pick_for(plain(2048, 14336, 4097)).kernel, detail::Kernel::hopper);
}

TEST(Planner, OnlyWhatHopperCannotLoadIsRepacked) {
  EXPECT_EQ(routes_for(plain(99, 96, 64, "rrr")).scratch_bytes, 0);
  EXPECT_EQ(routes_for(plain(99, 96, 64, "rcr", Type::i8)).scratch_bytes, 0);
  EXPECT_EQ(routes_for(plain(99, 96, 64, "rrr", Type::tf32)).scratch_bytes, 96 * 64 * 4);

  Case problem = plain(99, 96, 64);
  problem.b.offset = 4;
  EXPECT_FALSE(routes_for(problem).a.scratch_offset);
  EXPECT_EQ(routes_for(problem).scratch_bytes, 96 * 64 * 2);
  EXPECT_EQ(knobs_of(plan_for(problem, {.scratch = {.limit = 100}}).front()).kernel,
            detail::Kernel::portable);
}

TEST(Planner, RaggedLinesOfDAreNotStoredByTma) {
  Case problem = plain(64, 60, 64);
  problem.d.strides.row = 64;
  EXPECT_FALSE(routes_for(problem).staged.all[0].by_tma);
  problem.d.type = Type::f32;
  EXPECT_TRUE(routes_for(problem).staged.all[0].by_tma);
}

TEST(Planner, AnAmdPlanKnowsTheDies) {
  const auto dies = [](const char* architecture, int processors) {
    return knobs_of(plan_gpu(request_for(plain(8, 8, 8)), {"", architecture, processors}).front())
        .dies;
  };
  EXPECT_EQ(dies("gfx942", 304), 8);
  EXPECT_EQ(dies("gfx942", 228), 6);
  EXPECT_EQ(dies("gfx950", 256), 8);
  EXPECT_EQ(dies("gfx90a", 110), 1);
}

TEST(Planner, SaysWhyAConfigurationCannotRun) {
  for (const auto& [pins, reason] : std::vector<std::pair<const char*, const char*>>{
           {"tile=256x256x64", "do not fit in registers"},
           {"tile=100x100x64", "multiple of 64"},
           {"tile=128x24x64,swap=no", "multiple of 16"},
           {"tile=512x64x64", "at most 256"},
           {"tile=2147483647x2147483647x2147483647", "powers of two up to 256"},
           {"kernel=hopper,tile=128x128x32", "k is 64 of f16"},
           {"kernel=hopper,warps=2x2", "warps and dies are fixed"},
           {"tile=128x256x64,stages=5", "shared memory"},
           {"stages=1", "at least 2"},
           {"cluster=2x2", "1x1, 2x1 or 1x2"},
           {"cluster=2x1,grid=3", "whole clusters"},
           {"kernel=portable,cluster=2x1", "no clusters"},
           {"warps=4x4", "1, 2, 4 or 8 warps"},
           {"warps=2147483647x2147483647", "1, 2, 4 or 8 warps"},
           {"warps=2x2,schedule=pingpong", "takes 8 warps"},
           {"tile=16x16x64,warps=2x2", "less than one instruction"},
           {"tile=64x64x8", "k is less than one instruction"},
           {"tile=128x128x128,warps=2x2,stages=2", "more than 64 instructions"},
           {"kernel=portable,grid=5000000", "at most 4194304"},
           {"split=2000", "at most 1024"},
           {"split=16,cluster_k=16", "at most 8 blocks"},
           {"split=3,cluster_k=2", "multiple of cluster_k"},
           {"parts=stream,cluster_k=2", "needs parts=parallel"},
           {"cluster_k=2,persistent=yes", "not persistent"},
           {"persistent=no,grid=1", "a block for each tile"},
           {"instruction=32x32x8", "the instruction is 16x16 by 32 bytes"},
           {"instruction=64x2147483647x16", "at most 256"},
           {"blocks=2147483647", "1 or 2 blocks"},
           {"kernel=neon", "only kernel=hopper and kernel=portable"}}) {
    const auto planning = [config = Config{pins}] {
      plan_for(plain(512, 512, 512), {.config = config});
    };
    EXPECT_THAT(planning, fails(ErrorCode::unsupported, reason));
  }
  EXPECT_THAT([] { plan_for(plain(8, 8, 8), {.config = Config{"kernel=hopper"}}, "gfx942"); },
              fails(ErrorCode::unsupported, "has only kernel=portable"));
}

TEST(Planner, OtherArchitecturesAreRefusedByName) {
  for (const std::string architecture : {"sm_75", "gfx908", "gfx1201"}) {
    EXPECT_THAT([&] { plan_for(plain(8, 8, 8), {}, architecture); },
                fails(ErrorCode::unsupported, "is " + architecture + ", and Heddle needs"));
  }
}

TEST(Configs, TextRoundTripsInAnyCaseAndOrder) {
  EXPECT_EQ(Config{}.text(), "");
  EXPECT_EQ(Config{"Swap=Yes, TILE=64X128x64,"}.text(), "tile=64x128x64,swap=yes");
}

TEST(Configs, BadTextNamesTheKnob) {
  const auto parsing = [](const char* text) { return [=] { Config{text}; }; };
  EXPECT_THAT(parsing("tiles=1"), refuses("'tiles' is not one of kernel, tile"));
  EXPECT_THAT(parsing("tile=64x64"), refuses("must be NxNxN"));
  EXPECT_THAT(parsing("stages=0"), refuses("stages is '0'"));
  EXPECT_THAT(parsing("stages=99999999999"), refuses("stages is '99999999999'"));
  EXPECT_THAT(parsing("schedule=fast"), refuses("not one of cooperative, pingpong"));
  EXPECT_THAT(parsing("grid"), refuses("knob=value"));
  EXPECT_THAT(parsing("grid=1,grid=2"), refuses("given twice"));
}

}  // namespace
}  // namespace heddle::test
