// The device's scheduler, run on the host.

#include "kernels/common/scheduler.cuh"

#include <map>

#include "plan/deal.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

using detail::Cut;
using detail::Parts;

struct Launch {
  abi::TileShape tile;
  abi::Schedule schedule;
  unsigned blocks;
};

Launch random_launch(std::mt19937& random) {
  const auto up_to = [&](unsigned most) { return static_cast<unsigned>(1 + random() % most); };
  const unsigned ways = up_to(3);
  const Cut cut =
      pick(random, {Cut{}, Cut{up_to(7)}, Cut{up_to(5), Parts::serial}, Cut{1, Parts::stream},
                    Cut{up_to(4), Parts::stream}, Cut{ways * up_to(3), Parts::parallel, ways}});
  const abi::TileShape tile{up_to(4), up_to(4), up_to(2), up_to(2), up_to(3), cut.sharing()};
  abi::Schedule schedule{up_to(20), up_to(20), up_to(60), up_to(3)};
  abi::TileOrder order{abi::ceil_div(schedule.m, tile.m * tile.cluster_m),
                       abi::ceil_div(schedule.n, tile.n * tile.cluster_n), 1, up_to(2) == 1};
  order.band = up_to(order.breadth());
  schedule.walk = abi::TileWalk{order};

  detail::Request request;
  request.problem.a.shape.columns = schedule.k;
  const unsigned clusters = up_to(40);
  schedule.split =
      deal_for(cut, request, {int64_t{schedule.batch} * order.size(), clusters, 0, tile.k}).split;
  return {tile, schedule, clusters * tile.cluster_size() * cut.cluster_k};
}

/// The work of each tile, by its batch, row and column.
using Tiles = std::map<std::array<unsigned, 3>, std::vector<kernel::Work>>;

Tiles work_of(const Launch& launch) {
  const auto& [tile, schedule, blocks] = launch;
  Tiles tiles;
  std::vector<std::vector<unsigned>> steps(blocks);
  for (unsigned block = 0; block < blocks; ++block) {
    for (kernel::Scheduler it{schedule, tile, block, blocks}; !it.done(); it.next()) {
      const kernel::Work work = it.work();
      tiles[{work.batch, work.rows.begin, work.columns.begin}].push_back(work);
      steps[block].push_back(work.k.size);
    }
    EXPECT_EQ(steps[block], steps[block - block % tile.cluster_size()])
        << "a cluster's blocks would deadlock";
  }
  return tiles;
}

/// In the order in which they are added, a tile's parts must cover k, and know their number.
void expect_whole(std::vector<kernel::Work>& parts, unsigned k) {
  std::ranges::sort(parts, {},
                    [](const auto& it) { return std::pair{it.run.index, it.way.index}; });
  unsigned done = 0;
  unsigned index = 0;
  for (const kernel::Work& part : parts) {
    ASSERT_EQ(part.run.count * part.way.count, parts.size());
    ASSERT_EQ(part.run.index * part.way.count + part.way.index, index++);
    ASSERT_EQ(part.first_slot, parts[0].first_slot);
    ASSERT_EQ(std::min(part.k.begin, k), done);
    done += part.k.size;
  }
  ASSERT_EQ(done, k);
}

TEST(Scheduler, EveryProductIsInExactlyOnePart) {
  std::mt19937 random{1};
  for (int trial = 0; trial < 600 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const Launch launch = random_launch(random);
    const abi::Schedule& schedule = launch.schedule;
    std::vector<int> visits(schedule.batch * schedule.m * schedule.n);
    std::vector<int> slots(schedule.split.slots() * launch.tile.cluster_size());
    for (auto& [corner, parts] : work_of(launch)) {
      expect_whole(parts, schedule.k);
      const auto& [batch, rows, columns, k, way, run, first_slot, blank] = parts[0];
      for (unsigned i = 0; i < rows.size * columns.size; ++i) {
        ++visits.at((batch * schedule.m + rows.begin + i / columns.size) * schedule.n +
                    columns.begin + i % columns.size);
      }
      for (unsigned i = 0; run.count > 1 && i < run.count; ++i)
        ASSERT_EQ(slots.at(first_slot + i)++, 0) << "two tiles share a slot";
    }
    ASSERT_EQ(std::ranges::count(visits, 1), visits.size());
  }
}

TEST(Scheduler, StreamKEvensOutTheLastWave) {
  detail::Request request;
  request.problem.a.shape.columns = 6000;
  const detail::Deal deal = deal_for({1, Parts::stream}, request, {25, 10, 0, 1});
  const abi::TileShape tile{1, 1, 1, 1, 1, deal.cut.sharing()};
  const abi::Schedule schedule{5, 5, 6000, 1, abi::TileWalk{{5, 5, 1, true}}, deal.split};
  for (unsigned block = 0; block < 10; ++block) {
    unsigned steps = 0;
    for (kernel::Scheduler it{schedule, tile, block, 10}; !it.done(); it.next())
      steps += it.work().k.size;
    EXPECT_EQ(steps, 25 * 6000 / 10);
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

}  // namespace
}  // namespace heddle::test
