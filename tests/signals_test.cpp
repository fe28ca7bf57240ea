// GEMMs that wait for their input and announce their output.

#include "tests/signals.hpp"

#include <thread>

namespace heddle::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;

Case with_row_scale_and_copy(const Case& problem) {
  return fused(problem, {Layout::stacked(Type::f32, {problem.d.shape.rows, 1}, 'r')}, {problem.d},
               [](const Tensors& it) {
                 return Epilogue{acc() * per_row(it.in[0]), store(it.out[0], acc())};
               });
}

class Chunks : public OnEachDevice {
 protected:
  /// Gives each chunk only once the one before it has been announced. So a read before its flag
  /// finds poison, a chunk that is out of order hangs, and one that is announced early differs.
  void expect_lock_step(const Case& problem, Signals signals, const std::string& pins,
                        int max_sms) {
    SCOPED_TRACE(pins);
    Operands operands{problem, stream()};
    const bool columns = signals.along == Along::columns;
    const View d = columns ? operands.d.view(0).transposed() : operands.d.view(0);
    std::vector<Withheld> inputs;
    inputs.emplace_back(columns ? operands.b.view(0).transposed() : operands.a.view(0), stream());
    if (!operands.in.empty()) inputs.emplace_back(operands.in[0].view(0), stream());
    if (operands.scale_a) inputs.emplace_back(operands.scale_a->view(0), stream());
    const int64_t count = abi::ceil_div(d.shape().rows, signals.chunk);
    FlagArray arrived{device(), static_cast<std::size_t>(count + 1)};
    FlagArray finished{device(), static_cast<std::size_t>(count + 1)};
    std::tie(signals.wait, signals.announce) = std::pair{arrived.at(), finished.at(7)};
    Stream feeder{device()};
    operands.multiply({.config = Config{pins}, .max_sms = max_sms, .signals = signals});

    std::vector<Bytes> announced(count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t chunk = (signals.pivot + i) % count;
      std::this_thread::sleep_for(5ms);
      for (Withheld& input : inputs) input.give(feeder, chunk * signals.chunk, signals.chunk);
      set_flag(arrived.at(), chunk, feeder);
      await_flag(finished.at(7), chunk);
      announced[chunk] = fetch(device(), row_bytes(d, chunk * signals.chunk, signals.chunk));
    }
    EXPECT_EQ(check(operands).fault, "");
    for (int64_t chunk = 0; chunk < count; ++chunk)
      EXPECT_TRUE(announced[chunk] ==
                  fetch(device(), row_bytes(d, chunk * signals.chunk, signals.chunk)))
          << chunk;
    EXPECT_EQ(finished.read().back(), 0);
  }

  /// An emulator runs one cluster after another.
  int blocks(int cluster = 1) { return on_gpu() && emulated() ? cluster : 0; }
};

INSTANTIATE_TEST_SUITE_P(, Chunks, testing::Bool(), device_name);

TEST_P(Chunks, GoThroughInLockStepFromThePivot) {
  const int64_t n = on_real_gpu() ? 4000 : 72;
  expect_lock_step(plain(440, n, 136), {.chunk = 128, .pivot = 2}, "", blocks());
  expect_lock_step(with_row_scale_and_copy(plain(600, n, 256)), {.chunk = 256, .pivot = 1},
                   "split=2,parts=parallel", blocks());
  expect_lock_step(plain(n, 440, 131, "rcc"), {.chunk = 128, .pivot = 3, .along = Along::columns},
                   "", blocks());
}

TEST_P(Chunks, GoThroughWithTheirScales) {
  const Case problem = plain(440, 72, 272, "rcr", Type::e4m3, Type::bf16);
  for (const ScaleBlock block : {ScaleBlock::row(), ScaleBlock{1, 128}})
    expect_lock_step(scaled(problem, block, {128, 128}), {.chunk = 128, .pivot = 2}, "", blocks());
}

TEST_P(Chunks, GoThroughInGroups) {
  using enum Groups::Of;
  expect_lock_step(grouped(plain(440, 72, 64), rows, {128, 128, 200, 256, 384}), {.chunk = 128}, "",
                   blocks());
  expect_lock_step(grouped(plain(440, 72, 200), k, {0, 70, 190}), {.chunk = 128}, "", blocks());
}

TEST_P(Chunks, GoOutThoughGroupsCutAcrossThem) {
  Operands operands{grouped(plain(440, 136, 64), Groups::Of::rows, {37, 37, 301}), stream()};
  FlagArray finished{device(), 5};
  for (const std::uint32_t epoch : {1, 2}) {
    operands.multiply({.signals = {.announce = finished.at(epoch), .chunk = 100}});
    EXPECT_EQ(check(operands).fault, "");
    EXPECT_THAT(finished.read(), Each(epoch));
  }
}

TEST_P(Chunks, GoThroughEachFormOfTheKernel) {
  if (!on_gpu()) {
    expect_lock_step(plain(440, 8, 256), {.chunk = 128, .pivot = 1}, "stages=1,grid=2", 0);
    return;
  }
  expect_lock_step(plain(440, 136, 256), {.chunk = 128, .pivot = 1},
                   "kernel=portable,tile=64x64x32,warps=2x4,schedule=pingpong,split=2,parts=serial",
                   1);
  if (!on_hopper()) return;
  const Case problem = with_row_scale_and_copy(plain(440, on_real_gpu() ? 4000 : 136, 256));
  const Signals signals{.chunk = 128, .pivot = 1};
  expect_lock_step(problem, signals, "tile=64x64x64,schedule=pingpong,cluster=1x2,split=1",
                   blocks(2));
  expect_lock_step(problem, signals, "tile=128x64x64,split=2,cluster_k=2,cluster=1x1", 0);
  expect_lock_step(plain(440, 136, 256), signals, "tile=128x128x64,schedule=cooperative,split=1",
                   1);
  expect_lock_step(plain(440, 136, 256), signals, "tile=64x64x64,cluster=2x1,split=1", 2);
}

// A kernel that waits for nothing announces a tile during the next one's main loop, or after it.
TEST_P(Chunks, GoOutWholeWhileTheRestIsMultiplied) {
  for (const int64_t k : {64, 640}) {
    Operands operands{plain(440, on_real_gpu() ? 40'000 : 136, k), stream()};
    const View d = operands.d.view(0);
    FlagArray finished{device(), 4};
    const Config config{on_gpu() && on_hopper() ? "tile=128x128x64,schedule=cooperative,split=1"
                                                : ""};
    operands.multiply(
        {.config = config, .max_sms = 1, .signals = {.announce = finished.at(), .chunk = 128}});
    std::array<Bytes, 4> announced;
    for (int chunk = 0; chunk < 4; ++chunk) {
      await_flag(finished.at(), chunk);
      announced.at(chunk) = fetch(device(), row_bytes(d, 128L * chunk, 128));
    }
    EXPECT_EQ(check(operands).fault, "");
    for (int chunk = 0; chunk < 4; ++chunk)
      EXPECT_TRUE(announced.at(chunk) == fetch(device(), row_bytes(d, 128L * chunk, 128))) << chunk;
  }
}

// Composable Kernel's own test.
TEST_P(Chunks, CanBeGivenInTiles) {
  Operands operands{plain(on_real_gpu() ? 4096 : 700, 96, 64), stream()};
  GemmOptions options{.config = Config{on_gpu() ? "tile=128x64x64" : "tile=96x96x64,stages=2"},
                      .signals = {.wait = Flags{}, .chunk = 2, .pivot = 2, .in_tiles = true}};
  const int64_t tile = operands.prepare(options).tile_m;
  const int64_t tile_rows = abi::ceil_div(operands.problem.d.shape.rows, tile);
  FlagArray flags{device(), static_cast<std::size_t>(abi::ceil_div(tile_rows + 2, 2))};
  options.signals.wait = flags.at();
  Withheld a{operands.a.view(0), stream()};
  Stream feeder{device()};
  operands.multiply(options);
  for (int64_t chunk = 0; chunk < std::ssize(flags.at().words); ++chunk) {
    std::this_thread::sleep_for(100us);
    if (2 * chunk < tile_rows) a.give(feeder, 2 * chunk * tile, 2 * tile);
    feeder.synchronize();
    set_flag(flags.at(), chunk);
  }
  EXPECT_EQ(check(operands).fault, "");
}

TEST_P(Chunks, AValueGrowsPastItsWrapWithNoReset) {
  Operands operands{plain(440, 72, 136), stream()};
  Withheld a{operands.a.view(0), stream()};
  FlagArray arrived{device(), 5, 0xffff'fffe};
  FlagArray finished{device(), 5};
  Stream feeder{device()};
  for (const std::uint32_t value : {0xffff'ffffU, 0U, 1U}) {
    a.poison();
    operands.multiply(
        {.max_sms = blocks(), .signals = {arrived.at(value), finished.at(value), 100}});
    std::this_thread::sleep_for(10ms);
    a.give(feeder);
    for (int chunk = 0; chunk < 5; ++chunk) set_flag(arrived.at(value), chunk, feeder);
    EXPECT_EQ(check(operands).fault, "");
    EXPECT_THAT(finished.read(), Each(value));
  }
  operands.multiply(
      {.max_sms = blocks(), .signals = {arrived.at(0xffff'fff0), finished.at(), 100}});
  stream().synchronize();
}

TEST_P(Chunks, AGraphGetsANewEpochWithEachReplay) {
  Operands operands{plain(440, 72, 136), stream()};
  Withheld a{operands.a.view(0), stream()};
  FlagArray arrived{device(), 4};
  FlagArray finished{device(), 4};
  FlagArray epoch{device(), 1};
  const Flags in{.words = arrived.at().words, .epoch = epoch.data()};
  const Flags out{.words = finished.at().words, .epoch = epoch.data()};
  const Graph graph(stream(), [&] {
    advance_epoch(epoch.data(), stream());
    operands.multiply({.max_sms = blocks(), .signals = {in, out, 128}});
    await_flag(out, 3, stream());
  });

  Stream feeder{device()};
  for (std::uint32_t replay = 1; replay <= 3; ++replay) {
    a.poison();
    graph.replay(stream());
    await_flag(epoch.at(replay), 0);
    std::this_thread::sleep_for(10ms);
    a.give(feeder);
    for (int chunk = 0; chunk < 4; ++chunk) set_flag(in, chunk, feeder);
    EXPECT_EQ(check(operands).fault, "");
    EXPECT_THAT(finished.read(), Each(replay));
  }
}

TEST_P(Chunks, FlagsMayBeInPinnedHostMemory) {
  Operands operands{plain(440, 72, 136), stream()};
  Workspace memory{device(), 32};
  std::ranges::fill(memory.host(), std::byte{});
  const std::span words{reinterpret_cast<std::uint32_t*>(memory.host().data()), 8};
  operands.multiply(
      {.max_sms = blocks(), .signals = {Flags{words.first(4)}, Flags{words.last(4)}, 128}});
  for (int chunk = 0; chunk < 4; ++chunk) set_flag({words}, chunk);
  for (int chunk = 4; chunk < 8; ++chunk) await_flag({words}, chunk);
  EXPECT_EQ(check(operands).fault, "");
}

TEST_P(Chunks, ThoseOfAnEmptyDAreAnnounced) {
  FlagArray arrived{device(), 3, 1};
  FlagArray finished{device(), 4};
  expect_right(plain(30, 0, 8), {.signals = {.announce = finished.at(), .chunk = 10}});
  EXPECT_THAT(finished.read(), testing::ElementsAre(1, 1, 1, 0));
  const Case sums = fused(plain(30, 0, 8), {}, {vector(30, Type::f32)},
                          [](const Tensors& it) { return Epilogue{sums_of_a(it.out[0])}; });
  expect_right(sums, {.signals = {.wait = arrived.at(), .chunk = 10}});
  const ShortDeadline deadline;
  EXPECT_THAT([&] { expect_right(sums, {.signals = {.wait = finished.at(), .chunk = 8}}); },
              misses(3));
}

TEST_P(Chunks, WrongSignalsAreRefused) {
  FlagArray flags{device(), 4};
  Operands operands{plain(440, 72, 136), stream()};
  const auto with = [&](const Signals& signals) {
    return [&, signals] { operands.multiply({.max_sms = blocks(), .signals = signals}); };
  };
  const Flags all = flags.at();
  auto* const inside_d = static_cast<std::uint32_t*>(operands.d.view(0).data()) + 5;
  auto* const odd = reinterpret_cast<std::uint32_t*>(reinterpret_cast<char*>(flags.data()) + 2);
  EXPECT_THAT(with({all}), refuses("signals.chunk is 0"));
  EXPECT_THAT(with({all, all, -1}), refuses("signals.chunk is -1"));
  EXPECT_THAT(with({all, all, 128, 4}), refuses("signals.pivot is 4, but must be from 0 to 3"));
  EXPECT_THAT(with({all, all, 128, 0, Along{2}}), refuses("signals.along is 2"));
  EXPECT_THAT(with({all, all, 100}), refuses("signals.wait has 4 flags, but there are 5 chunks"));
  EXPECT_THAT(with({all, Flags{}, 128}), refuses("signals.announce has 0 flags"));
  EXPECT_THAT(with({all, Flags{{inside_d, 4}}, 128}), refuses("overlaps signals.announce"));
  EXPECT_THAT(with({Flags{{odd, 3}}, all, 200}), refuses("signals.wait.words is at"));
  EXPECT_THAT(with({Flags{all.words, 5, flags.data()}, all, 128}),
              refuses("both an epoch and the value 5"));
  EXPECT_THAT(
      ([&] { operands.multiply({.provider = Provider::vendor, .signals = {all, all, 128}}); }),
      fails(ErrorCode::unsupported, "signals needs Heddle's own kernels"));
  EXPECT_THAT([&] { set_flag(all, 4, stream()); }, refuses("chunk is 4, but there are 4 flags"));
  EXPECT_THAT([&] { await_flag(all, -1); }, refuses("chunk is -1"));
  EXPECT_THAT([&] { advance_epoch(nullptr, stream()); }, refuses("epoch is null"));
  for (const double seconds : {0.0, -1.0, 1e9, std::nan("")})
    EXPECT_THAT([=] { set_deadline(detail::Seconds{seconds}); }, refuses("deadline is"));
  if (!on_gpu()) return;
  Words pageable(4);
  EXPECT_THAT(with({Flags{pageable}, all, 128}),
              refuses("signals.wait.words is in host memory that is not pinned"));
  Stream cpu{Device::cpu()};
  EXPECT_THAT([&] { set_flag(all, 0, cpu); }, refuses("but the stream is on cpu"));
}

}  // namespace
}  // namespace heddle::test
