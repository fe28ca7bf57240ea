// Chunks, and the order of tiles in a plan that has them, on the host.

#include "kernels/common/scheduler.cuh"
#include "tests/variants.hpp"

namespace heddle::test {
namespace {

TEST(Chunking, FollowsItsFormulas) {
  std::mt19937 random;
  for (int i = 0; i < 2000; ++i) {
    const int64_t lines = 1 + random() % pick(random, {10, 5000, INT32_MAX});
    const int64_t count = 1 + random() % pick(random, {20U, abi::Chunking::kMostEvenChunks});
    const int64_t length = 1 + random() % pick(random, {100, INT32_MAX});
    const auto line = pick<int64_t>(random, {0, lines - 1, static_cast<int64_t>(random() % lines)});
    const auto even = abi::Chunking::even(lines, count);
    const int64_t chunk = even.at(line);
    ASSERT_TRUE(chunk * lines / count <= line && line < (chunk + 1) * lines / count);
    ASSERT_EQ(even.begin(chunk), chunk * lines / count);
    ASSERT_EQ(even.end(count - 1), lines);
    const auto fixed = abi::Chunking::of_length(lines, length);
    ASSERT_EQ(fixed.at(line), line / length);
    ASSERT_EQ(fixed.end(fixed.count() - 1), lines);
  }
}

/// How far past the pivot a line lies, in whole chunks and in parts of the pivot's.
int64_t turn_of(int64_t line, int64_t first, int64_t length, int64_t lines) {
  return (line < first ? line + abi::round_up(lines, length) + length : line) / length -
         first / length;
}

void expect_in_order(const detail::Request& request, const detail::GpuChoice& choice) {
  const detail::SignalRequest& signals = request.signals;
  const detail::Problem& problem = request.problem;
  const abi::TileShape tile = tile_of(choice);
  const detail::Choice& common = detail::common(choice);
  const int64_t side = signals.along(tile.m, tile.n);
  const int64_t lines = signals.along(problem.m(), problem.n());
  const int64_t length = signals.chunk * (signals.in_tiles ? side : 1);
  const int64_t first =
      signals.in_tiles ? signals.pivot % abi::ceil_div(lines, side) * side : signals.pivot * length;
  const abi::Schedule schedule{
      static_cast<unsigned>(problem.m()), static_cast<unsigned>(problem.n()),
      static_cast<unsigned>(problem.k()), static_cast<unsigned>(problem.batch()),
      abi::TileWalk{common.order},        common.deal.split};
  for (int block = 0; block < common.grid; ++block) {
    int64_t last = 0;
    for (kernel::Scheduler it(schedule, tile, block, common.grid, &common.rotation); !it.done();
         it.next()) {
      const kernel::Range range = signals.along(it.work().rows, it.work().columns);
      if (range.size == 0) continue;  // Its cluster hangs over the edge.
      const int64_t turn = turn_of(range.begin, first, length, lines);
      ASSERT_EQ(turn, turn_of(range.begin + range.size - 1, first, length, lines));
      ASSERT_GE(turn, last);
      last = turn;
    }
  }
  const kernel::Work start =
      kernel::Scheduler(schedule, tile, 0, common.grid, &common.rotation).work();
  EXPECT_EQ(turn_of(signals.along(start.rows, start.columns).begin, first, length, lines), 0);
}

TEST(Planner, EveryBlockTakesChunksInOrderFromThePivot) {
  std::mt19937 random;
  for (int i = 0; i < 24; ++i) {
    const int64_t m = 8 * (200 + random() % 900);
    const int64_t n = 8 * (200 + random() % 900);
    const bool in_tiles = i % 3 == 0;
    const Signals signals{Flags{},
                          Flags{},
                          in_tiles ? pick(random, {1, 2, 6}) : pick(random, {128, 384, 512}),
                          static_cast<int64_t>(random() % (in_tiles ? 100 : 4)),
                          pick(random, {Along::rows, Along::columns}),
                          in_tiles};
    const char* pins = pick(random, {"split=1", "split=2,parts=stream", "parts=stream"});
    const detail::Request request =
        request_for(plain(m, n, 4096, "rcr", Type::bf16, {}, 1 + i % 5 / 2),
                    {.config = Config{pins}, .signals = signals});
    for (const auto& choice : plan_gpu(request, gpu_of(i % 2 == 0 ? "sm_90a" : "gfx942"), 3)) {
      SCOPED_TRACE(detail::text(knobs_of(choice)) + "; case " + std::to_string(i));
      expect_in_order(request, choice);
    }
  }
}

TEST(Planner, AClusterDividesTheChunksThatItsTileDoes) {
  for (const int chunk : {64, 192, 320}) {
    const detail::Request request =
        request_for(plain(8192, 8192, 8192),
                    {.config = Config{"tile=64x256x64"}, .signals = {Flags{}, Flags{}, chunk}});
    EXPECT_EQ(tile_of(plan_gpu(request, gpu_of("sm_90a"), 1).front()).cluster_m, 1) << chunk;
  }
}

TEST(Planner, ChunksThatRuleOutTheBestClusterStillGetAGoodKernel) {
  const auto cycles = [](const Signals& signals) {
    const detail::Request request = request_for(plain(8192, 8192, 8192), {.signals = signals});
    return cycles_of(plan_gpu(request, gpu_of("sm_90a"), 1).front());
  };
  EXPECT_LT(cycles({.wait = Flags{}, .chunk = 128}), 1.1 * cycles({}));
  EXPECT_LT(cycles({.wait = Flags{}, .chunk = 2, .in_tiles = true}), 1.1 * cycles({}));
}

TEST(Planner, AnInputThatSetsThePaceGetsSmallerTiles) {
  detail::Request request =
      request_for(plain(8192, 1280, 8192), {.signals = {.wait = Flags{}, .chunk = 1024}});
  const auto area = [&] {
    const abi::TileShape tile = tile_of(plan_gpu(request, gpu_of("sm_90a"), 1).front());
    return tile.m * tile.n;
  };
  const auto usual = area();
  request.signals.paced = 1;
  EXPECT_LT(area(), usual);
}

TEST(Planner, AnOperandThatIsAwaitedIsNotRepacked) {
  const auto kernel = [](const Signals& signals) {
    Case problem = plain(4096, 4096, 4096);
    problem.a.offset = 1;
    const detail::Request request =
        request_for(problem, {.config = Config{"split=1"}, .signals = signals});
    return knobs_of(plan_gpu(request, gpu_of("sm_90a"), 1).front()).kernel;
  };
  EXPECT_EQ(kernel({.wait = Flags{}, .chunk = 512}), detail::Kernel::portable);
  EXPECT_EQ(kernel({.announce = Flags{}, .chunk = 512}), detail::Kernel::hopper);
  EXPECT_EQ(kernel({.wait = Flags{}, .chunk = 512, .along = Along::columns}),
            detail::Kernel::hopper);
}

}  // namespace
}  // namespace heddle::test
