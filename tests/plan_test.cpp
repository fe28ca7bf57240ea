// The Hopper planner and tile order, with no GPU.

#include <set>

#include "kernels/common/scheduler.cuh"
#include "tests/hopper_variants.hpp"

namespace heddle::test {
namespace {

using abi::hopper::Transfer;

detail::HopperPlan plan_for(const Case& problem, const GemmOptions& options = {}) {
  return plan_hopper(request_for(problem, options), h100());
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

TEST(Planner, EveryChoiceFitsTheDeviceAndRoundTrips) {
  std::mt19937 random{2};
  const auto extent = [&] {
    return static_cast<int64_t>(1 + random() % (1U << (1 + random() % 20)));
  };
  for (int trial = 0; trial < 40; ++trial) {
    const Case problem = plain(extent(), extent(), extent(), pick(random, kLayouts), Type::f16,
                               pick(random, {Type::f16, Type::f32}), pick(random, {1, 7}));
    SCOPED_TRACE(text(problem));
    for (const detail::HopperChoice& choice : plan_for(problem).choices) {
      ASSERT_LE(choice.config.shared_bytes(), abi::hopper::kSharedBytes);
      ASSERT_GE(choice.config.slots(), 2);
      ASSERT_THAT(choice.grid, testing::AllOf(testing::Gt(0), testing::Le(132)));
      ASSERT_GT(choice.microseconds, 0);
      const Config config{text(choice.knobs())};
      const auto again = plan_for(problem, {.config = config}).choices;
      ASSERT_EQ(again.size(), 1);
      ASSERT_EQ(config_of(again[0].knobs()), config);
    }
  }
}

TEST(Planner, OnlyWhatTmaCannotAddressIsRepacked) {
  EXPECT_EQ(plan_for(plain(99, 96, 64)).routes.scratch_bytes, 0);

  Case problem = plain(99, 96, 64);
  problem.b.offset = 4;
  EXPECT_FALSE(plan_for(problem).routes.a.scratch_offset);
  EXPECT_EQ(plan_for(problem).routes.scratch_bytes, 96 * 64 * 2);
  EXPECT_EQ(plan_for(problem, {.scratch = {.limit = 100}}).routes.b.transfer, Transfer::elements);
}

TEST(Planner, RaggedLinesOfDAreNotStoredByTma) {
  Case problem = plain(64, 60, 64);
  problem.d.strides.row = 64;
  EXPECT_EQ(plan_for(problem).routes.d.transfer, Transfer::elements);
  problem.d.type = Type::f32;
  EXPECT_EQ(plan_for(problem).routes.d.transfer, Transfer::tma);
}

TEST(Planner, SaysWhyAConfigurationCannotRun) {
  for (const auto& [pins, reason] : std::vector<std::pair<const char*, const char*>>{
           {"tile=256x256x64", "do not fit in registers"},
           {"tile=100x100x64", "multiple of 64"},
           {"tile=128x24x64,swap=no", "multiple of 16"},
           {"tile=512x64x64", "at most 256"},
           {"tile=2147483647x2147483647x64", "at most 256"},
           {"tile=128x128x32", "k is 32"},
           {"tile=128x256x64,stages=5", "shared memory"},
           {"stages=1", "at least 2"},
           {"cluster=2x2", "1x1, 2x1 or 1x2"},
           {"cluster=2x1,grid=3", "whole clusters"},
           {"kernel=neon", "only kernel=hopper"}}) {
    const auto planning = [config = Config{pins}] {
      plan_for(plain(512, 512, 512), {.config = config});
    };
    EXPECT_THAT(planning, fails(ErrorCode::unsupported, reason));
  }
}

TEST(Planner, OtherGpusAreRefusedByName) {
  const auto planning = [] { plan_hopper(request_for(plain(8, 8, 8)), {"A100", "sm_80", 108}); };
  EXPECT_THAT(planning, fails(ErrorCode::unsupported, "A100 is sm_80"));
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
