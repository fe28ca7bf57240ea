// The GPU planners and tile order, with no GPU.

#include <set>

#include "kernels/common/scheduler.cuh"
#include "tests/variants.hpp"

namespace heddle::test {
namespace {

std::vector<detail::GpuChoice> plan_for(const Case& problem, const GemmOptions& options = {},
                                        const std::string& architecture = "sm_90a") {
  return plan_gpu(request_for(problem, options), gpu_of(architecture));
}

detail::Routes routes_for(const Case& problem) {
  return std::get<detail::HopperChoice>(plan_for(problem).front()).routes;
}

TEST(Scheduler, EveryElementIsInExactlyOneTile) {
  std::mt19937 random{1};
  const auto up_to = [&](unsigned most) { return static_cast<unsigned>(1 + random() % most); };
  for (int trial = 0; trial < 500; ++trial) {
    const abi::TileShape tile{up_to(4), up_to(4), up_to(2), up_to(2)};
    abi::Schedule schedule{up_to(30), up_to(30), 1, up_to(3)};
    abi::TileOrder order{abi::ceil_div(schedule.m, tile.m * tile.cluster_m),
                         abi::ceil_div(schedule.n, tile.n * tile.cluster_n), 1, up_to(2) == 1};
    order.band = up_to(order.breadth());
    schedule.walk = abi::TileWalk{order};
    const unsigned blocks = up_to(40) * tile.cluster_size();

    std::vector<int> visits(schedule.batch * schedule.m * schedule.n);
    std::vector<int> turns(blocks);
    for (unsigned block = 0; block < blocks; ++block) {
      for (kernel::Scheduler tiles{schedule, tile, block, blocks}; !tiles.done();
           tiles.next(), ++turns[block]) {
        const auto [batch, rows, columns, k] = tiles.work();
        ASSERT_TRUE(rows.begin % tile.m == 0 && columns.begin % tile.n == 0);
        for (unsigned i = 0; i < rows.size * columns.size; ++i) {
          ++visits.at((batch * schedule.m + rows.begin + i / columns.size) * schedule.n +
                      columns.begin + i % columns.size);
        }
      }
      ASSERT_EQ(turns[block], turns[block - block % tile.cluster_size()])
          << "a cluster's blocks would deadlock";
    }
    ASSERT_EQ(std::ranges::count(visits, 1), visits.size());
  }
}

TEST(Scheduler, DivisorsAreExactUpToTheLimit) {
  constexpr unsigned kMost = (1U << 31) - 1;
  std::mt19937 random{4};
  for (int trial = 0; trial < 20'000; ++trial) {
    const unsigned value = std::max(
        1U, (trial % 2 == 0 ? kMost : static_cast<unsigned>(random()) & kMost) >> trial / 2 % 31);
    for (const unsigned number :
         {0U, value - 1, value, kMost / value * value - 1, kMost / value * value, kMost}) {
      ASSERT_EQ(abi::Divisor{value}.quotient(number), number / value) << number << " / " << value;
    }
  }
}

TEST(Scheduler, EachDieGetsARunOfNeighbours) {
  for (unsigned dies = 1; dies <= 9; ++dies) {
    for (unsigned blocks = 1; blocks <= 50; ++blocks) {
      unsigned next = 0;
      for (unsigned die = 0; die < dies; ++die) {
        for (unsigned block = die; block < blocks; block += dies)
          ASSERT_EQ(kernel::place_by_die(block, blocks, dies), next++);
      }
    }
  }
}

TEST(Planner, EveryProblemHasChoicesThatFitAndRoundTrip) {
  std::mt19937 random{2};
  const auto extent = [&] {
    return static_cast<int64_t>(1 + random() % (1U << (1 + random() % 18)));
  };
  for (int trial = 0; trial < 120; ++trial) {
    const Type input = pick(random, kInputs);
    const Case problem = plain(extent(), extent(), extent(), pick(random, kLayouts), input,
                               pick(random, outputs_of(input)), pick(random, {1, 7}));
    const auto [architecture, kilobytes] = pick(
        random,
        {std::pair{"sm_90a", 227}, {"sm_80", 163}, {"sm_89", 99}, {"gfx942", 64}, {"gfx950", 160}});
    SCOPED_TRACE(text(problem) + " on " + architecture);
    for (const detail::GpuChoice& choice : plan_for(problem, {}, architecture)) {
      ASSERT_LE(std::visit([](const auto& it) { return it.config.shared_bytes(); }, choice),
                kilobytes << 10);
      ASSERT_GT(knobs_of(choice).grid, 0);
      if (const auto* hopper = std::get_if<detail::HopperChoice>(&choice)) {
        ASSERT_GE(hopper->config.slots(), 2);
        ASSERT_LE(hopper->grid, 132);
      }
      const auto again =
          plan_for(problem, {.config = Config{text(knobs_of(choice))}}, architecture);
      ASSERT_EQ(again.size(), 1);
      ASSERT_EQ(knobs_of(again[0]), knobs_of(choice));
    }
  }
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
  EXPECT_FALSE(routes_for(problem).d.by_tma);
  problem.d.type = Type::f32;
  EXPECT_TRUE(routes_for(problem).d.by_tma);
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
           {"kernel=hopper,tile=128x128x32", "k is 128 bytes"},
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
