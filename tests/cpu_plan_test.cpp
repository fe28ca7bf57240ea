// The CPU's ways to run a call: split k, reading in place, and the constraints on its plans.

#include <sys/mman.h>
#include <unistd.h>

#include "cpu/host.hpp"
#include "cpu/plan.hpp"
#include "ops/gemm_call.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

using detail::Knobs;

constexpr std::size_t kMaxScratch = 64 << 20;

/// These pins, with each of the host's instruction sets.
std::vector<Config> on_each_isa(const std::string& pins) {
  std::vector<Config> configs;
  for (const detail::cpu::Isa& isa : detail::cpu::host_isas())
    configs.emplace_back(text(Knobs{.kernel = isa.kernel}) + "," + pins);
  return configs;
}

/// The plan for a host with this many cores.
detail::cpu::Choice choice_for(const Case& problem, const GemmOptions& options, int cores) {
  const auto view = [](const Layout& layout) { return layout.view(nullptr, Device::cpu()); };
  const detail::GemmCall call{view(problem.a), view(problem.b), view(problem.d), options};
  return detail::cpu::plan(call.request, {.processors = cores}).front();
}

/// With any output type, batch, misalignment, C and factors.
Case random_case(std::mt19937& random, int64_t m, int64_t n, int64_t k, Type input,
                 const std::string& layout) {
  Case problem =
      plain(m, n, k, layout, input, pick(random, outputs_of(input)), pick(random, {1, 2}));
  problem.a.offset = pick(random, {0, 1});
  problem.b.offset = pick(random, {0, 1, 3});
  problem.alpha = pick(random, {1, 1, 1, 1, -2, 0});
  problem.beta = pick(random, {0, 3});
  problem.c_is_d = problem.beta != 0;
  return problem;
}

std::string bytes_by_rows(const View& view) {
  const auto [rows, columns, batch] = view.shape();
  const Strides strides = view.strides();
  const int64_t size = detail::bytes_of(view.type());
  std::string bytes;
  for (int64_t i = 0; i < batch * rows * columns; ++i) {
    const int64_t at = i / columns / rows * strides.batch + i / columns % rows * strides.row +
                       i % columns * strides.column;
    bytes.append(static_cast<const char*>(view.data()) + at * size, size);
  }
  return bytes;
}

TEST_F(OnCpu, EveryInstructionSetReadsInPlace) {
  std::mt19937 random{1};
  for (const Config& config : on_each_isa("stages=1")) {
    for (const Type type : kInputs) {
      for (const char* layout : kLayouts) {
        int64_t m = pick(random, {1, 1, 2, 3, 4, 8});
        int64_t n = pick(random, {9, 32, 70});
        if (pick(random, {false, true})) std::swap(m, n);
        expect_right(random_case(random, m, n, pick(random, {0, 1, 7, 64, 263}), type, layout),
                     {.config = config});
      }
    }
  }
  for (const char* layout : {"rcr", "rrr"}) {
    for (const char* pins : {"stages=1,swap=no,tile=5x32x19,grid=3", "stages=1,swap=yes"})
      expect_right(plain(53, 67, 50, layout), {.config = Config{pins}});
    Case long_lines = plain(2, 33, 9001, layout, Type::bf16, Type::f32);
    long_lines.values = Values::normal;
    expect_right(long_lines, {.config = Config{"stages=1"}, .scratch = {.limit = 0}});
  }
}

TEST_F(OnCpu, EveryInstructionSetSplitsK) {
  std::mt19937 random{2};
  for (const int split : {2, 3, 7, 1024}) {
    for (const int stages : {1, 2}) {
      for (const Config& config :
           on_each_isa(fmt::format("split={},stages={},grid=2", split, stages))) {
        for (const Type type : kInputs) {
          expect_right(random_case(random, pick(random, {1, 13}), pick(random, {1, 35}),
                                   pick(random, {0, 5, 200, 601}), type, pick(random, kLayouts)),
                       {.config = config});
        }
      }
    }
  }
  expect_right(plain(55, 70, 130), {.config = Config{"split=2,tile=12x32x50,parts=parallel"}});
  expect_right(plain(55, 9, 130), {.config = Config{"split=3,tile=60x32x64,stages=2"}});
  expect_right(plain(2, 1100, 70, "rrr"), {.config = Config{"split=2,tile=2x1120x64"}});
}

TEST_F(OnCpu, EveryMethodKeepsLargeIntegerSumsExact) {
  constexpr int kLength = 20001;
  const std::vector<std::int8_t> x(kLength, 127);
  for (const char* pins : {"stages=1", "stages=1,split=3", "stages=2,split=3"}) {
    for (const Config& config : on_each_isa(pins)) {
      for (const Strides strides : {Strides{1, 0}, Strides{0, 1}}) {
        std::array<std::int32_t, 2> d{};
        gemm(row_major(x.data(), Type::i8, 1, kLength),
             ConstView{x.data(), Type::i8, {kLength, 2}, strides, device()},
             row_major(d.data(), Type::i32, 1, 2), stream(), {.config = config});
        stream().synchronize();
        EXPECT_THAT(d, testing::Each(127 * 127 * kLength)) << config.text();
      }
    }
  }
}

TEST_F(OnCpu, EveryInstructionSetStopsReadingWhereBEnds) {
  const std::size_t page = sysconf(_SC_PAGESIZE);
  void* memory =
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  void* const end = static_cast<char*>(memory) + page;
  ASSERT_EQ(mprotect(end, page, PROT_NONE), 0);
  float* const b = static_cast<float*>(end) - 21 * 21;
  std::fill_n(b, 21 * 21, 1.0F);
  for (const Config& config : on_each_isa("stages=1")) {
    for (const View& view : {row_major(b, Type::f32, 21, 21), column_major(b, Type::f32, 21, 21)}) {
      std::array<float, 21> d{};
      gemm(row_major(b, Type::f32, 1, 21), view, row_major(d.data(), Type::f32, 1, 21), stream(),
           {.config = config});
      stream().synchronize();
      EXPECT_THAT(d, testing::Each(21));
    }
  }
  munmap(memory, 2 * page);
}

TEST_F(OnCpu, PartsAreAddedFromFirstToLast) {
  // The four parts are 2^24, 2, 1 and -2^24. Backwards or in pairs they give 3, and unsplit 0.
  std::vector<float> a(256);
  a[0] = 0x1p24F, a[64] = a[65] = a[128] = 1, a[192] = -0x1p24F;
  const std::vector<float> b(256, 1);
  for (const char* pins : {"split=4,stages=1,grid=3", "split=4,stages=2,grid=1"}) {
    float d = 0;
    gemm(row_major(a.data(), Type::f32, 1, 256), row_major(b.data(), Type::f32, 256, 1),
         row_major(&d, Type::f32, 1, 1), stream(), {.config = Config{pins}});
    stream().synchronize();
    EXPECT_EQ(d, 4) << pins;
  }
}

TEST_F(OnCpu, EveryRowIsBatchInvariant) {
  constexpr int64_t kM = 50;
  constexpr int64_t kN = 37;
  constexpr int64_t kK = 600;
  std::mt19937 random{3};
  for (const Config& kernel : on_each_isa("")) {
    for (const Type type : kInputs) {
      Case problem =
          plain(kM, kN, kK, pick(random, kLayouts), type, pick(random, outputs_of(type)));
      problem.values = Values::normal;
      problem.c = problem.d;
      problem.alpha = 3, problem.beta = -5;
      Operands all{problem, stream()};
      all.multiply({.config = kernel, .batch_invariant = true});
      ASSERT_EQ(check(all).fault, "");

      for (const int64_t m : {1, 1, 2, 7, 17}) {
        const int64_t first = pick(random, {0, 5, 13});
        const int64_t batch = pick(random, {1, 2});
        const auto rows_of = [&](const View& whole) {
          const auto [down, across, unused] = whole.strides();
          return View{
              static_cast<char*>(whole.data()) + detail::bytes_of(whole.type(), first * down),
              whole.type(),
              {m, whole.shape().columns, batch},
              {down, across, m * down},
              device()};
        };
        harness::Buffer d{device(),
                          Layout::stacked(problem.d.type, {m, kN, batch}, pick(random, {'r', 'c'})),
                          1, harness::Pool::of(problem.d.type, problem.values, 'c')};
        const Config config{fmt::format("{},grid={}", kernel.text(), pick(random, {1, 2, 4}))};
        gemm(rows_of(all.a.view(0)), all.b.view(0), d.view(0), stream(),
             {.alpha = problem.alpha,
              .beta = problem.beta,
              .c = rows_of(all.c->view(0)),
              .config = config,
              .scratch = {.limit = pick<std::size_t>(random, {0, SIZE_MAX})},
              .batch_invariant = true});
        stream().synchronize();
        EXPECT_EQ(bytes_by_rows(d.view(0)), bytes_by_rows(rows_of(all.d.view(0))))
            << text(problem) << "; " << m << " rows from " << first << "; " << config.text();
      }
    }
  }
}

TEST(CpuPlan, SplitsOnlyALongKWithFewTiles) {
  const Case deep = plain(64, 64, 1'000'000);
  for (const int cores : {2, 16}) {
    EXPECT_EQ(choice_for(deep, {}, cores).split, cores);
    EXPECT_EQ(choice_for(deep, {.scratch = {.limit = 0}}, cores).split, 1);
    EXPECT_EQ(choice_for(deep, {.batch_invariant = true}, cores).split, 1);
    EXPECT_EQ(choice_for(plain(4096, 4096, 4096), {}, cores).split, 1);
    EXPECT_EQ(choice_for(plain(512, 512, 256), {}, cores).split, 1);
  }
}

TEST(CpuPlan, ReadsInPlaceOnlyForAThinD) {
  for (const char* layout : kLayouts) {
    EXPECT_FALSE(choice_for(plain(1, 4096, 4096, layout), {}, 8).packs());
    EXPECT_FALSE(choice_for(plain(4096, 4, 4096, layout), {}, 8).packs());
    EXPECT_TRUE(choice_for(plain(64, 4096, 4096, layout), {}, 8).packs());
  }
}

TEST(CpuPlan, MaxSmsCapsTheThreads) {
  const Case large = plain(2048, 2048, 2048);
  EXPECT_EQ(choice_for(large, {.max_sms = 3}, 8).threads, 3);
  EXPECT_EQ(choice_for(large, {.max_sms = 100}, 8).threads, 8);
}

TEST(CpuPlan, FitsEveryLimitAndRoundTrips) {
  std::mt19937 random{4};
  const auto side = [&] { return pick(random, {1, 3, 16, 24, 100, 5000, 100'000}); };
  for (int i = 0; i < 300; ++i) {
    const Case problem =
        plain(side(), side(), side(), pick(random, kLayouts), pick(random, kInputs));
    GemmOptions options{
        .scratch = {.limit = pick<std::size_t>(random, {0, 100'000, 1 << 20, SIZE_MAX})}};
    const int cores = pick(random, {1, 2, 7, 96});
    const detail::cpu::Choice first = choice_for(problem, options, cores);
    options.config = config_of(configuration(first));
    SCOPED_TRACE(text(problem) + "; " + options.config.text());
    EXPECT_LE(first.scratch_bytes(), std::min(options.scratch.limit, kMaxScratch));
    const detail::cpu::Choice again = choice_for(problem, options, cores);
    EXPECT_EQ(configuration(again), configuration(first));
    EXPECT_EQ(again.scratch_bytes(), first.scratch_bytes());
  }
  EXPECT_LE(choice_for(plain(30000, 30000, 4096), {}, 256).scratch_bytes(), kMaxScratch);
}

TEST(CpuPlan, SaysWhyItRefusesAPin) {
  const auto refused = [](const char* pins, const char* words, GemmOptions options = {},
                          const Case& problem = plain(256, 256, 256)) {
    options.config = Config{pins};
    EXPECT_THAT([&] { choice_for(problem, options, 2); }, fails(ErrorCode::unsupported, words));
  };
  refused("parts=serial", "not parts=serial");
  refused("parts=stream", "not parts=stream");
  refused("split=1025", "at most 1024");
  refused("split=1024", "64 MiB");
  refused("split=1024", "64 MiB", {}, plain(1 << 27, 1 << 27, 1));
  refused("split=2", "the limit is 1000", {.scratch = {.limit = 1000}});
  refused("stages=3", "the CPU has stages=1");
  refused("stages=1", "not batch_invariant", {.batch_invariant = true});
  refused("stages=1,tile=49x32x8", "up to 48x");
  Case spread = plain(1, 64, 64);
  spread.b.strides = {2, 128};
  refused("stages=1", "contiguous", {}, spread);
}

}  // namespace
}  // namespace heddle::test
