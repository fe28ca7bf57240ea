// Graphs, memory in a stream's order, and what else shares a stream.

#include <thread>

#include "cpu/worker.hpp"
#include "tests/signals.hpp"

namespace heddle::test {
namespace {

using testing::ElementsAre;

class Graphs : public OnEachDevice {
 protected:
  /// Allocating makes the device catch up with the frees that it has kept back.
  int64_t allocations() {
    stream().synchronize();
    const Workspace any{device(), 1};
    return on_gpu() ? allocations_on(device()) : 0;
  }
};

INSTANTIATE_TEST_SUITE_P(, Graphs, testing::Bool(), device_name);

TEST_P(Graphs, RunOnlyWhenReplayedAndOnAnyStream) {
  int runs = 0;
  Graph graph{stream(), [&] { stream().enqueue([&] { ++runs; }); }};
  stream().synchronize();
  EXPECT_EQ(runs, 0);
  EXPECT_EQ(graph.native() != nullptr, on_gpu());

  Stream other{device()};
  std::optional<Graph> moved{std::move(graph)};
  moved->replay(other);
  moved->replay(other);
  moved.reset();
  other.synchronize();
  EXPECT_EQ(runs, 2);
  // NOLINTNEXTLINE(bugprone-use-after-move)
  EXPECT_THAT([&] { graph.replay(other); }, refuses("the graph has been moved from"));
}

TEST_P(Graphs, AnotherStreamJoinsThroughAnEvent) {
  Stream side{device()};
  Operands first{plain(70, 40, 333), stream()};
  Operands second{plain(70, 40, 333), side};
  Withheld a{second.a.view(0), side};
  Event event{device()};
  const GemmOptions split{.config = Config{"split=2"}};
  const Graph graph(stream(), [&] {
    stream().enqueue([] { std::this_thread::sleep_for(std::chrono::milliseconds{10}); });
    a.give(stream());
    event.record(stream());
    side.wait(event);
    first.multiply(split);
    second.multiply(split);
    event.record(side);
    stream().wait(event);
  });
  graph.replay(stream());
  EXPECT_EQ(check(first).fault, "");
  EXPECT_EQ(check(second).fault, "");

  second.reset_output();
  second.multiply(split);  // It has left the capture.
  EXPECT_EQ(check(second).fault, "");
}

TEST_P(Graphs, KeepWhatWasAllocatedOrDroppedInTheirCapture) {
  const std::vector<int> numbers{1, 2, 3};
  Workspace result{device(), 12};
  std::ranges::fill(result.host(), std::byte{});
  const int64_t before = allocations();
  auto earlier = std::make_unique<Workspace>(stream(), 12);
  earlier->write(numbers, stream());
  {
    const Graph graph(stream(), [&] {
      Workspace brief{stream(), 12};
      stream().copy(brief.data(), earlier->data(), 12);
      earlier.reset();
      stream().copy(result.data(), brief.data(), 12);
    });
    for (int replay = 0; replay < 2; ++replay) {
      Workspace other{stream(), 12};
      other.write(result.host(), stream());
      result.write(result.host(), stream());
      graph.replay(stream());
      EXPECT_EQ(result.read<int>(stream()), numbers);
    }
  }
  // A driver releases a graph's objects on a thread of its own.
  EXPECT_TRUE(detail::Patience{detail::Seconds{10}}.await([&] { return allocations() == before; }));
}

TEST_P(Graphs, KeepWhatSuchAWorkspaceGrowsIntoAndItsPinnedBuffer) {
  constexpr int kBytes = 1 << 20;
  Workspace result{device(), kBytes};
  const Graph graph(stream(), [&] {
    Workspace source{stream(), kBytes};
    Workspace grown{stream(), 16};
    std::ranges::fill(source.host(), std::byte{7});
    grown.write(source.host(), stream());
    stream().copy(result.data(), grown.data(), kBytes);
  });
  std::vector<Workspace> others;
  for (int i = 0; i < 4; ++i)
    std::ranges::fill(others.emplace_back(device(), kBytes).host(), std::byte{});
  graph.replay(stream());
  EXPECT_TRUE(result.read<std::byte>(stream()) == Bytes(kBytes, std::byte{7}));
}

TEST_P(Graphs, OrderedMemoryGrowsAndMayOutliveItsStream) {
  const int64_t before = allocations();
  {
    std::optional<Stream> brief{device()};
    Workspace memory{*brief, 4};
    EXPECT_THAT([&] { memory.resize(std::size_t{1} << 50, *brief); },
                fails(ErrorCode::out_of_memory, "1125899906842624 bytes"));
    EXPECT_EQ(memory.host().size(), 4);
    memory.resize(8, *brief);
    std::ranges::fill(memory.host(), std::byte{1});
    memory.write(memory.host(), *brief);
    brief->synchronize();
    brief.reset();
    EXPECT_THAT(memory.read<int>(), ElementsAre(0x01010101, 0x01010101));
  }
  EXPECT_EQ(allocations(), before);
}

TEST_P(Graphs, FreesThatAWaitKeptBackHappenAfterIt) {
  FlagArray flag{device(), 1, 1};
  await_flag(flag.at(), 0, stream());
  const int64_t before = allocations();
  const Graph graph(stream(), [&] { await_flag(flag.at(2), 0, stream()); });
  graph.replay(stream());
  std::ignore = Workspace{device(), 100};
  set_flag(flag.at(2), 0);
  EXPECT_EQ(allocations(), before);
}

TEST_P(Graphs, OutgrownScratchIsFreedByCapturesAlone) {
  if (!on_gpu()) GTEST_SKIP() << "the CPU keeps no spare scratch";
  std::size_t bytes = 0;
  const auto capture = [&] {
    const Graph graph(stream(), [&] { detail::queue_of(stream()).lease(++bytes); });
    return allocations_on(device());
  };
  const int64_t first = capture();
  for (int round = 0; round < 8; ++round) capture();
  EXPECT_TRUE(detail::Patience{detail::Seconds{10}}.await([&] { return capture() <= first; }));
}

TEST_P(Graphs, WhatAHostFunctionThrowsIsRaisedOnce) {
  stream().enqueue([] { throw std::range_error{"mine"}; });
  EXPECT_THROW(stream().synchronize(), std::range_error);
  stream().synchronize();
}

// As a process that has used OpenBLAS does when it exits.
TEST_F(OnCpu, WaitingForEveryStreamLetsOneFreeMemory) {
  stream().enqueue([memory = std::make_shared<Workspace>(device(), 8)] {
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
  });
  Event end{device()};
  end.record(stream());
  detail::cpu::Worker::wait_for_all();
  EXPECT_TRUE(end.done());
}

TEST_P(Graphs, MisuseIsRefusedAndLeavesTheStreamUsable) {
  const Graph empty{stream(), [] {}};
  const auto capturing = [&](const std::function<void()>& work) {
    return [&, work] { std::ignore = Graph{stream(), work}; };
  };
  EXPECT_THAT(capturing({}), refuses("work is empty"));
  EXPECT_THAT(capturing(capturing([] {})), refuses("already being captured"));
  EXPECT_THAT(capturing([&] { stream().synchronize(); }), refuses("cannot be synchronised"));
  EXPECT_THAT(capturing([&] { empty.replay(stream()); }), refuses("cannot be replayed"));
  Workspace memory{device(), 8};
  EXPECT_THAT([&] { stream().copy(memory.data(), nullptr, 4); }, refuses("from is null"));
  EXPECT_THAT([&] { stream().copy(memory.data(), memory.data(), 4); }, refuses("overlap"));
  EXPECT_THAT([&] { stream().enqueue({}); }, refuses("function is empty"));
  empty.replay(stream());
  expect_right(plain(8, 8, 8));
  if (!on_gpu()) return;
  Stream cpu{Device::cpu()};
  Stream legacy = Stream::borrow(device(), nullptr);
  EXPECT_THAT([&] { empty.replay(cpu); }, refuses("but the stream is on cpu"));
  EXPECT_THAT([&] { Graph(legacy, [] {}); }, refuses("the default stream cannot be captured"));
}

}  // namespace
}  // namespace heddle::test
