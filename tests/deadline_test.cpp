// Flags that never come, and what must get past a kernel that waits.

#include <future>
#include <thread>

#include "tests/signals.hpp"

namespace heddle::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;

class Waits : public OnEachDevice {
 protected:
  /// Rows in five chunks. On a real GPU it has a tile for every SM.
  Case problem() { return plain(440, on_real_gpu() ? 8192 : 72, 136); }
  GemmOptions waiting(FlagArray& arrived) {
    return {.signals = {.wait = arrived.at(), .chunk = 100}};
  }
  void release(FlagArray& flags) {
    for (int chunk = 0; chunk < 5; ++chunk) set_flag(flags.at(), chunk);
  }
};

INSTANTIATE_TEST_SUITE_P(, Waits, testing::Bool(), device_name);

TEST_P(Waits, AMissingChunkIsNamedAndIsNanAndTheNextCallIsRight) {
  const Case sums =
      fused(problem(), {}, {vector(440, Type::f32), vector(1, Type::f32)}, [](const Tensors& it) {
        return Epilogue{relu(acc()), row_sums(it.out[0], acc()),
                        largest_magnitude(it.out[1], acc())};
      });
  Operands operands{sums, stream()};
  FlagArray arrived{device(), 5, 1};
  FlagArray finished{device(), 5};
  const auto multiply = [&](std::uint32_t value) {
    operands.multiply({.signals = {arrived.at(value), finished.at(value), 100, 3}});
    stream().synchronize();
  };
  const View d = operands.d.view(0);
  multiply(1);
  Bytes expected = fetch(device(), row_bytes(d));
  for (const int chunk : {1, 4})
    std::ranges::fill(std::span{expected}.subspan(row_bytes(d, 0, 100 * chunk).size(),
                                                  row_bytes(d, 100 * chunk, 100).size()),
                      std::byte{0xff});

  overwrite(device(), row_bytes(d), {});
  for (const int chunk : {0, 2, 3}) set_flag(arrived.at(2), chunk);
  Stream reader{device()};
  const std::span<std::byte> missed = row_bytes(d, 400);
  Workspace seen{device(), missed.size()};
  await_flag(finished.at(2), 4, reader);
  reader.copy(seen.data(), missed.data(), missed.size());
  const ShortDeadline deadline;
  EXPECT_THAT([&] { multiply(2); },
              fails(ErrorCode::timeout,
                    "chunk 4 was not ready by the deadline of 0.05 s, nor were 1 more"));
  EXPECT_TRUE(fetch(device(), row_bytes(d)) == expected);
  EXPECT_THAT(finished.read(), Each(2));
  EXPECT_TRUE(seen.read<std::byte>(reader) == Bytes(missed.size(), std::byte{0xff}));
  harness::Buffer::Snapshot row_sums{operands.out[0], 0};
  for (const int row : {99, 100, 199, 200})
    EXPECT_EQ(std::isnan(row_sums.at(0, 0, row)), row / 100 == 1);
  EXPECT_TRUE(std::isnan(harness::Buffer::Snapshot{operands.out[1], 0}.at(0, 0, 0)));

  for (int chunk = 0; chunk < 5; ++chunk) set_flag(arrived.at(3), chunk);
  multiply(3);
  EXPECT_EQ(check(operands).fault, "");
  EXPECT_THAT(finished.read(), Each(3));
}

TEST_P(Waits, AMissingChunkIsNanInAFormatWhereOnesAreANumber) {
  const ShortDeadline deadline;
  Operands operands{plain(440, 16, 16, "rcr", Type::f16, Type::e4m3_fnuz), stream()};
  FlagArray never{device(), 5};
  operands.multiply(waiting(never));
  EXPECT_THAT([&] { stream().synchronize(); }, misses(0));
  EXPECT_TRUE(std::isnan(harness::Buffer::Snapshot{operands.d, 0}.at(0, 439, 15)));
}

TEST_P(Waits, TheErrorGoesOnceToTheNextCallOnThatStream) {
  const ShortDeadline deadline;
  Operands operands{problem(), stream()};
  FlagArray never{device(), 5};
  Event end{device()};
  Stream other{device()};
  operands.multiply(waiting(never));
  end.record(stream());
  end.synchronize();
  other.synchronize();
  EXPECT_THAT([&] { operands.multiply(); }, misses(0));
  operands.multiply();
  EXPECT_EQ(check(operands).fault, "");
}

TEST_P(Waits, ItReachesALaterBorrowerOfTheStream) {
  const ShortDeadline deadline;
  Operands operands{problem(), stream()};
  FlagArray never{device(), 5};
  stream().synchronize();
  const auto borrow = [&] { return Stream::borrow(device(), stream().native()); };
  EXPECT_THAT(
      [&] {
        Stream first = borrow();
        gemm(operands.a.view(0), operands.b.view(0), operands.d.view(0), first, waiting(never));
        first = borrow();
        first.synchronize();
      },
      misses(0));
  expect_right(problem());
}

TEST_P(Waits, AReplaysErrorGoesToTheStreamThatRanIt) {
  const ShortDeadline deadline;
  FlagArray flags{device(), 3};
  Stream side{device()};
  Event event{device()};
  const Graph graph(stream(), [&] {
    event.record(stream());
    side.wait(event);
    await_flag(flags.at(), 1, side);
    set_flag(flags.at(), 2, side);
    event.record(side);
    stream().wait(event);
  });
  Stream other{device()};
  graph.replay(other);
  event.record(other);
  event.synchronize();
  stream().synchronize();
  side.synchronize();
  EXPECT_THAT([&] { other.synchronize(); }, misses(1));
  EXPECT_THAT(flags.read(), testing::ElementsAre(0, 0, 1));
  EXPECT_THAT([&] { await_flag(flags.at(), 0); }, misses(0));

  graph.replay(other);
  event.record(other);
  event.synchronize();
  set_flag(flags.at(), 1);
  graph.replay(side);
  side.synchronize();
  EXPECT_THAT([&] { other.synchronize(); }, misses(1));
}

// The next stream is likely to get its handle.
TEST_P(Waits, AStreamThatIsDestroyedTakesItsErrorWithIt) {
  FlagArray flags{device(), 2};
  {
    const ShortDeadline deadline;
    Stream brief{device()};
    await_flag(flags.at(), 0, brief);
    set_flag(flags.at(), 1, brief);
  }
  Stream next{device()};
  await_flag(flags.at(), 1, next);
  EXPECT_NO_THROW(next.synchronize());
}

TEST_P(Waits, WithNothingToMultiplyAChunkIsStillAnnouncedOnlyAfterItsFlag) {
  Operands operands{plain(440, 72, 136), stream()};
  operands.problem.alpha = 0;
  FlagArray arrived{device(), 5};
  FlagArray finished{device(), 5};
  operands.multiply({.max_sms = 1, .signals = {arrived.at(), finished.at(), 100}});
  std::this_thread::sleep_for(100ms);
  EXPECT_THAT(finished.read(), Each(0));
  release(arrived);
  EXPECT_EQ(check(operands).fault, "");
}

// If any of these blocked, the GEMM would miss its flags.
TEST_P(Waits, CopiesFlagsAllocationsAndFreesGetPastAGemmThatFillsTheDevice) {
  Operands operands{problem(), stream()};
  FlagArray arrived{device(), 5};
  FlagArray epoch{device(), 1, 1};
  Stream other{device()};
  auto doomed = std::make_unique<Workspace>(device(), 1 << 24);
  std::ignore = doomed->host();
  std::optional<Graph> graph{std::in_place, other, [&] { Workspace{other, 1 << 20}; }};
  operands.multiply(waiting(arrived));
  std::this_thread::sleep_for(20ms);

  doomed.reset();
  graph.reset();
  Workspace plain{device(), 1 << 24};
  Workspace ordered{other, 1 << 24};
  detail::queue_of(other).fill(ordered.data(), std::byte{1}, ordered.size());
  other.copy(plain.data(), ordered.data(), ordered.size());
  set_flag({.words = arrived.at().words, .epoch = epoch.data()}, 0, other);
  set_flag(arrived.at(), 1, other);
  other.synchronize();
  release(arrived);
  EXPECT_EQ(check(operands).fault, "");
}

TEST_P(Waits, KernelsRunOnTheSmsThatItLeaves) {
  Stream other{device()};
  Operands consumer{problem(), stream()};
  Operands producer{problem(), other};
  FlagArray flags{device(), 5};
  FlagArray epoch{device(), 1};
  const GemmOptions announcing{.max_sms = 8, .signals = {.announce = flags.at(), .chunk = 100}};
  GemmOptions options = waiting(flags);
  options.max_sms = std::max(detail::processor_of(device()).target().processors - 8, 1);
  producer.prepare(announcing);
  consumer.multiply(options);
  std::this_thread::sleep_for(20ms);
  advance_epoch(epoch.data(), other);  // The GEMMs have loaded its kernel.
  await_flag(epoch.at(), 0, other);
  producer.multiply(announcing);
  EXPECT_EQ(check(consumer).fault, "");
  EXPECT_EQ(check(producer).fault, "");
}

TEST_P(Waits, ThatNeverPauseStarveNoColdCall) {
  Stream second{device()};
  Operands busy{problem(), stream()};
  Operands cold{plain(40, 24, 16, "ccr", Type::f16), second};
  FlagArray arrived{device(), 5, 1};
  std::array ends{Event{device()}, Event{device()}};
  const auto lap = [&](int number) {
    for (int i = 0; i < 8; ++i) busy.multiply(waiting(arrived));
    ends.at(number % 2).record(stream());
    ends.at(1 - number % 2).synchronize();
  };
  lap(0);
  std::future<void> loading = std::async(std::launch::async, [&] { cold.multiply(); });
  const auto limit = std::chrono::steady_clock::now() + 40s;
  for (int number = 1; loading.wait_for(0s) != std::future_status::ready; ++number) {
    ASSERT_LT(std::chrono::steady_clock::now(), limit);
    lap(number);
  }
  loading.get();
  EXPECT_EQ(check(cold).fault + check(busy).fault, "");
}

TEST_P(Waits, AColdCallHoldsUpNoWarmOne) {
  Stream second{device()};
  Stream third{device()};
  Operands waiter{problem(), stream()};
  Operands cold{plain(40, 24, 16, "ccr", Type::f16), second};
  Operands warm{problem(), third};
  FlagArray flags{device(), 5};
  const GemmOptions announcing{.max_sms = 8, .signals = {.announce = flags.at(), .chunk = 100}};
  GemmOptions options = waiting(flags);
  options.max_sms = 8;
  warm.prepare(announcing);
  waiter.multiply(options);
  std::future<void> loading = std::async(std::launch::async, [&] { cold.multiply(); });
  loading.wait_for(1s);
  warm.multiply(announcing);
  loading.get();
  for (Operands* it : {&waiter, &cold, &warm}) EXPECT_EQ(check(*it).fault, "");
}

}  // namespace
}  // namespace heddle::test
