// Split k, batch_invariant and max_sms, on each device.

#include <thread>

#include "core/knobs.hpp"
#include "gpu/gpu.hpp"
#include "runtime/registry.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

class Split : public OnEachDevice {
 protected:
  /// Each way that this device has to share out k.
  std::vector<std::string> ways() {
    std::vector<std::string> all{"split=3,parts=parallel"};
    if (on_gpu())
      all = {"split=3,parts=parallel,cluster_k=1", "split=3,parts=serial", "parts=stream"};
    if (on_hopper()) all.insert(all.end(), {"split=3,cluster_k=3", "split=6,cluster_k=2"});
    return all;
  }
  GemmOptions through_scratch() { return {.config = Config{ways().front()}}; }
  int64_t long_k() { return on_real_gpu() ? 20'000 : 640; }
};

INSTANTIATE_TEST_SUITE_P(, Split, testing::Bool(), device_name);

Case normal(Case problem) {
  problem.values = Values::normal;
  return problem;
}

/// Rows of D, once the stream has written them.
std::vector<double> rows_of(Operands& operands, int64_t first, int64_t count) {
  operands.stream.synchronize();
  harness::Buffer::Snapshot d{operands.d, 0};
  std::vector<double> values;
  for (int64_t row = first; row < first + count; ++row) {
    for (int64_t column = 0; column < operands.problem.d.shape.columns; ++column)
      values.push_back(d.at(0, row, column));
  }
  return values;
}

View some_rows(const View& all, int64_t first, int64_t count) {
  return {static_cast<std::byte*>(all.data()) + first * all.strides().row * bits(all.type()) / 8,
          all.type(),
          {count, all.shape().columns, 1},
          all.strides(),
          all.device()};
}

/// Multiplies only these rows, and gives them.
std::vector<double> multiply_rows(Operands& operands, int64_t first, int64_t count,
                                  GemmOptions options) {
  operands.reset_output();
  options = operands.complete(options);
  if (options.c) options.c = some_rows(operands.c.value().view(0), first, count);
  gemm(some_rows(operands.a.view(0), first, count), operands.b.view(0),
       some_rows(operands.d.view(0), first, count), operands.stream, options);
  return rows_of(operands, first, count);
}

// The parts' sums need more bits than D has, and the epilogue must run once.
TEST_P(Split, EveryWayIsExact) {
  std::mt19937 random{1};
  for (const std::string& pins : ways()) {
    for (const Type input : {Type::bf16, pick(random, {Type::i8, Type::tf32})}) {
      Case problem = plain(40, 72, long_k(), pick(random, kLayouts), input, {}, 2);
      problem.beta = 2;
      problem.c_is_d = true;
      expect_right(problem, {.config = Config{pins}});
    }
  }
  for (const Type input : {Type::f32, Type::f64})
    expect_right(plain(40, 72, long_k(), "rcr", input), {.config = Config{"split=5"}});
}

TEST_P(Split, PartsMayBeEmpty) {
  for (const std::string& pins : ways()) {
    for (const int64_t k : {0, 16, 80}) expect_right(plain(40, 72, k), {.config = Config{pins}});
    Case problem = plain(40, 72, 640);
    problem.alpha = 0;
    expect_right(problem, {.config = Config{pins}});
  }
}

TEST_P(Split, EveryRunGivesTheSameBits) {
  Operands operands{normal(plain(40, 72, long_k(), "rcr", Type::bf16, Type::f32)), stream()};
  for (const std::string& pins : ways()) {
    const std::vector<double> first = multiply_rows(operands, 0, 40, {.config = Config{pins}});
    EXPECT_EQ(check(operands).fault, "") << pins;
    for (int run = 0; run < (on_real_gpu() ? 30 : 1); ++run)
      ASSERT_EQ(multiply_rows(operands, 0, 40, {.config = Config{pins}}), first) << pins;
  }
}

TEST_P(Split, TheCallerClearsNothing) {
  Operands operands{plain(40, 72, long_k()), stream()};
  GemmOptions options = through_scratch();
  const std::size_t bytes = operands.prepare(options).scratch_bytes;
  ASSERT_GT(bytes, 0);
  Workspace memory{device(), bytes};
  options.scratch.buffer = std::span{static_cast<std::byte*>(memory.data()), bytes};

  detail::Queue& queue = detail::queue_of(stream());
  const Graph graph(stream(), [&] { operands.multiply(options); });
  for (int call = 0; call < 4; ++call) {
    queue.fill(memory.data(), std::byte{0xff}, bytes);
    operands.reset_output();
    call % 2 == 0 ? graph.replay(stream()) : operands.multiply(options);
    EXPECT_EQ(check(operands).fault, "");
  }
}

TEST_P(Split, StreamsDoNotShareCounters) {
  const GemmOptions options = through_scratch();
  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      Stream own{device()};
      Operands operands{plain(40, 72, long_k()), own};
      for (int call = 0; call < (on_real_gpu() ? 1000 : 2); ++call) operands.multiply(options);
      operands.reset_output();
      operands.multiply(options);
      EXPECT_EQ(check(operands).fault, "");
    });
  }
}

TEST_P(Split, APinnedSplitOfALargeProblemStaysWithinItsBound) {
  const Case problem = plain(8192, 8192, 8192);
  const auto planning = [&] { candidates_for(problem, device(), through_scratch()); };
  EXPECT_THAT(planning, fails(ErrorCode::unsupported, "MiB"));
  if (on_gpu()) {
    EXPECT_FALSE(candidates_for(problem, device(), {.config = Config{"split=3"}}).empty());
  }
}

TEST_P(Split, ARowsBitsDoNotDependOnTheOthers) {
  const int64_t m = on_real_gpu() ? 2100 : 40;
  const int64_t n = on_real_gpu() ? 520 : 24;
  for (const auto& [input, k] :
       {std::pair{Type::bf16, 8200}, {Type::f16, 4099}, {Type::tf32, 300}}) {
    Case problem = normal(plain(m, n, k, "rcr", input, Type::f32));
    problem.c = problem.d;
    problem.alpha = 0.3;
    problem.beta = 0.7;
    Operands operands{problem, stream()};
    const auto expect_same = [&, all = multiply_rows(operands, 0, m, {.batch_invariant = true})](
                                 int64_t first, int64_t count, GemmOptions options) {
      options.batch_invariant = true;
      const std::vector<double> some = multiply_rows(operands, first, count, options);
      EXPECT_TRUE(std::equal(some.begin(), some.end(), all.begin() + first * n))
          << name(input) << ", " << count << " rows from " << first << "; "
          << options.config.text();
    };
    EXPECT_EQ(check(operands).fault, "");
    expect_same(7, 1, {});
    expect_same(3, 17, {.scratch = {.limit = 0}});
    if (emulated()) continue;
    for (const int64_t count : {int64_t{2}, m / 16, m / 3}) expect_same(m - count, count, {});
    expect_same(1, m / 2, {.max_sms = 3});
    std::mt19937 random{2};
    const std::vector<Config> configs = operands.candidates({.batch_invariant = true});
    for (int i = 0; i < 5; ++i) expect_same(0, m, {.config = pick(random, configs)});
  }
}

TEST_P(Split, WhereKIsCutDecidesTheBits) {
  Operands operands{normal(plain(40, 72, 3072, "rcr", Type::bf16, Type::f32)), stream()};
  const auto with = [&](const std::string& pins) {
    return multiply_rows(operands, 0, 40, {.config = Config{pins}});
  };
  const std::vector<double> thirds = with(ways().front());
  EXPECT_NE(with("split=1,parts=parallel"), thirds);
  for (const std::string& pins : ways()) {
    if (pins.starts_with("split=3")) {
      EXPECT_EQ(with(pins), thirds) << pins;
    }
  }
}

TEST_P(Split, MaxSmsBoundsTheGrid) {
  for (const int most : {1, 3, 100}) {
    for (const Case& problem : {plain(200, 264, 129), plain(8, 72, long_k())}) {
      Operands operands{problem, stream()};
      EXPECT_LE(operands.prepare({.max_sms = most}).grid, most);
      expect_right(problem, {.max_sms = most});
    }
  }
}

TEST_P(Split, OptionsAreAppliedOrRefused) {
  const auto running = [&](const GemmOptions& options) {
    return [=, this] { expect_right(plain(8, 8, 8, "rcr", Type::f32), options); };
  };
  EXPECT_THAT(running({.max_sms = -1}), refuses("max_sms is -1"));
  EXPECT_THAT(running({.config = Config{"grid=4"}, .max_sms = 2}),
              refuses("grid is 4, but max_sms"));
  EXPECT_THAT(running({.provider = Provider::vendor, .max_sms = 2}),
              fails(ErrorCode::unsupported, "max_sms needs Heddle's own"));
  EXPECT_THAT(running({.provider = Provider::vendor, .batch_invariant = true}),
              fails(ErrorCode::unsupported, "batch_invariant needs Heddle's own"));
}

/// Stays on its SMs until `flags[0]` is set. It gives up after some seconds, and then sets
/// `flags[1]`.
constexpr const char* kHolder = R"(extern "C" __global__ void hold(unsigned* flags) {
  atomicAdd(flags + 2, 1);
  const long long start = clock64();
  while (atomicAdd(flags, 0) == 0 && flags[1] == 0) {
    if (clock64() - start > 10000000000) flags[1] = 1;
  }
})";

TEST_P(Split, FinishesWhileAnotherStreamHoldsMostOfTheGpu) {
  if (!on_real_gpu() || on_amd()) GTEST_SKIP() << "this needs an NVIDIA GPU";
  auto& gpu = static_cast<detail::gpu::Gpu&>(detail::processor_of(device()));
  const auto shared_bytes = static_cast<unsigned>(architecture_of(gpu.target()).shared_bytes);
  const auto sms = static_cast<unsigned>(gpu.target().processors);
  Stream other{device()};
  Operands operands{plain(520, 520, 20'000), stream()};
  for (const std::string& pins : ways()) {
    const GemmOptions options{.config = Config{pins}};
    const detail::Knobs knobs = detail::knobs_of(operands.prepare(options).config);
    // A cluster needs its SMs side by side.
    const unsigned held = knobs.cluster_k > 1 ? sms / 2 : sms - 12;
    Workspace flags{device()};
    flags.write(std::vector<unsigned>(3));
    operands.reset_output();
    const auto address = reinterpret_cast<std::uintptr_t>(flags.data());
    gpu.driver().launch(
        {gpu.modules().get({"hold", kHolder}, {shared_bytes}), held, 1, 1, shared_bytes}, &address,
        static_cast<detail::gpu::StreamHandle>(other.native()));
    while (flags.read<unsigned>()[2] < held) std::this_thread::yield();

    operands.multiply(options);
    detail::queue_of(stream()).fill(flags.data(), std::byte{1}, 1);
    other.synchronize();
    EXPECT_EQ(flags.read<unsigned>()[1], 0) << pins;
    EXPECT_EQ(check(operands).fault, "") << pins;
  }
}

}  // namespace
}  // namespace heddle::test
