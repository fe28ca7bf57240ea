// Device, Stream, Event, Workspace and Timer.

#include "core/system.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

using testing::ElementsAre;

HEDDLE_ON_EACH_DEVICE(Runtime);

TEST(Devices, AreFoundByName) {
  EXPECT_EQ(Device::all().front(), Device::cpu());
  EXPECT_THAT(Device::all(), testing::Contains(Device::best()));
  for (const Device device : Device::all()) EXPECT_EQ(Device::named(device.name()), device);
  for (const char* name : {"gpu", "cuda:", "cuda:-1", "cuda:0 ", "hip", "hip:0:0", ":0", ""}) {
    EXPECT_THAT([=] { Device::named(name); }, refuses("not of the form cpu, cuda:N or hip:N"));
  }
  EXPECT_THAT([] { Device::named("cuda:99"); },
              fails(ErrorCode::unavailable, "there is no device cuda:99: "));
}

TEST(Libraries, OneThatIsThereAndDoesNotLoadIsNamed) {
  const TemporaryFolder folder;
  const std::string broken = folder.path / "libbroken.so";
  std::ofstream{broken} << "not a library";
  const auto opening = [&] { detail::Library("it", {"libabsent.so.7", broken, "libabsent.so"}); };
  EXPECT_THAT(opening, fails(ErrorCode::unavailable, "it could not be loaded (" + broken));
}

TEST_P(Runtime, AWorkspaceHoldsWhatIsWritten) {
  Workspace memory{device()};
  EXPECT_EQ(memory.data(), nullptr);
  EXPECT_THAT(memory.read<int>(), ElementsAre());
  memory.write(std::array{1, 2, 3});
  EXPECT_EQ(memory.size(), 12);
  EXPECT_EQ(Device::owning(memory.data()), device());
  EXPECT_THAT(memory.read<int>(), ElementsAre(1, 2, 3));

  const std::vector<short> longer{4, 5, 6, 7, 8, 9, 10};
  std::vector<short> found(7);
  memory.write(longer, stream());
  memory.read_to(found, stream());
  stream().synchronize();
  EXPECT_EQ(found, longer);
}

template <class Range>
constexpr bool kStreamTakes =
    requires(Workspace memory, Stream stream) { memory.write(std::declval<Range>(), stream); };
static_assert(kStreamTakes<const std::vector<int>&> && kStreamTakes<std::span<int>> &&
              !kStreamTakes<std::vector<int>>);

TEST_P(Runtime, AWorkspaceShrinksInPlaceAndMoves) {
  Workspace memory{device(), 1000};
  void* const data = memory.data();
  memory.resize(0);
  EXPECT_EQ(memory.data(), nullptr);
  memory.resize(1000);
  EXPECT_EQ(memory.data(), data);

  Workspace other{Device::cpu(), 5};
  other = std::move(memory);
  EXPECT_EQ(other.data(), data);
  EXPECT_EQ(other.device(), device());
  EXPECT_EQ(memory.size(), 0);  // NOLINT(bugprone-use-after-move)
}

TEST_P(Runtime, AFailureLeavesAWorkspaceAsItWas) {
  Workspace memory{device()};
  memory.write(std::array{1, 2, 3});
  EXPECT_THAT([&] { memory.resize(std::size_t{1} << 50); },
              fails(ErrorCode::out_of_memory, "1125899906842624 bytes"));
  EXPECT_THAT([&] { memory.read_to(std::vector<int>(2)); },
              refuses("the range has 8 bytes, but the workspace has 12"));
  EXPECT_THAT([&] { std::ignore = memory.read<double>(); },
              refuses("not a whole number of 8-byte elements"));
  EXPECT_THAT(memory.read<int>(), ElementsAre(1, 2, 3));
}

TEST_P(Runtime, MemoryAndWorkOutliveTheirOwners) {
  constexpr int kSide = 512;
  Workspace d{device(), 4 * kSide * kSide};
  Event finished{device()};
  {
    Stream brief{device()};
    Workspace ones{device()};
    ones.write(std::vector<std::uint16_t>(kSide * kSide, 0x3c00));
    const View input = row_major(ones.data(), Type::f16, kSide, kSide);
    for (int i = 0; i < 5; ++i)
      gemm(input, input, row_major(d.data(), Type::f32, kSide, kSide), brief);
    finished.record(brief);
  }
  finished.synchronize();
  EXPECT_EQ(std::ranges::count(d.read<float>(), kSide), kSide * kSide);
}

TEST_P(Runtime, AnEventOrdersTwoStreams) {
  Operands operands{on_real_gpu() ? plain(4096, 4096, 4096) : plain(500, 500, 500), stream()};
  Event start{device()};
  Event end{device()};
  EXPECT_TRUE(end.done());
  start.record(stream());
  for (int i = 0; i < 5; ++i) operands.multiply();
  end.record(stream());

  Stream other{device()};
  other.wait(end);
  other.synchronize();
  EXPECT_TRUE(end.done());
  EXPECT_GT(end.microseconds_since(start), 0);
}

TEST_P(Runtime, AMovedStreamIsRefused) {
  const Stream taken = std::move(stream());
  EXPECT_THAT([&] { stream().synchronize(); }, refuses("the stream has been moved from"));
}

TEST_P(Runtime, TheTimerRunsEverySetInEveryMode) {
  for (const TimerMode mode : {TimerMode::interleaved, TimerMode::isolated, TimerMode::sustained}) {
    Operands operands{plain(64, 64, 64), stream(), 3};
    Timer timer{stream(), {.warmup = 0, .repeat = 1, .sets = 3, .mode = mode}};
    EXPECT_EQ(timer.add([&](int set) { operands.multiply({}, set); }), 0);
    EXPECT_THAT(timer.run(),
                ElementsAre(testing::Field(&Timing::rounds, ElementsAre(testing::Gt(0)))));
    operands.reset_output();
    timer.replay(0);
    for (int set = 0; set < 3; ++set) EXPECT_EQ(check(operands, set).fault, "");
  }
}

TEST_P(Runtime, AFailedCaptureLeavesTheStreamUsable) {
  Timer timer{stream()};
  EXPECT_THROW(timer.add([](int) { throw std::logic_error{"no"}; }), std::logic_error);
  EXPECT_THAT([&] { timer.replay(0); }, refuses("contender is 0"));
  EXPECT_THAT([&] { Timer(stream(), {.repeat = 0}); }, refuses("repeat is 0"));
  EXPECT_THAT([&] { Timer(stream(), {.mode = TimerMode{77}}); }, refuses("mode is 77"));
  expect_right(plain(8, 8, 8));
}

TEST(Timings, TheSpeedupIsTheMedianOfTheRatios) {
  const Timing mine{{1, 10, 4}};
  EXPECT_EQ(mine.microseconds(), 4);
  EXPECT_EQ(mine.speedup_over({{3, 20, 4}}), 2);
}

}  // namespace
}  // namespace heddle::test
