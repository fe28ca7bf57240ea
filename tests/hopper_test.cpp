// The Hopper kernel's variants, on a GPU.

#include "core/knobs.hpp"
#include "gpu/cuda/cuda.hpp"
#include "gpu/modules.hpp"
#include "tests/variants.hpp"

namespace heddle::test {
namespace {

class HopperVariant : public OnHopper, public testing::WithParamInterface<std::size_t> {};

/// The same types, layouts and alignments at another size, so that the kernel stays the same.
Case alike(const Case& problem, int64_t m, int64_t n, int64_t k) {
  return resized(problem, m, n, k, [](Layout& layout, int64_t rows, int64_t columns) {
    const bool by_rows = layout.strides.column == 1;
    const int64_t offset = layout.offset;
    layout = Layout::stacked(layout.type, {rows, columns, 1}, by_rows ? 'r' : 'c',
                             abi::round_up(by_rows ? columns : rows, 16) + 16);
    layout.offset = offset;
  });
}

TEST_P(HopperVariant, IsRightAroundEveryTileEdge) {
  const auto& [problem, options] = hopper_variants().at(GetParam());
  expect_right(problem, options);

  // Along its lines, D keeps to the 16 bytes that TMA stores need.
  const detail::Knobs knobs = detail::knobs_of(options.config);
  const bool by_rows = problem.d.strides.column == 1;
  const int64_t down = by_rows ? 1 : 8;
  const int64_t across = by_rows ? 8 : 1;
  for (const int64_t side : {-1, 0, 1}) {
    expect_right(alike(problem, knobs.tile_m + side * down, knobs.tile_n - side * across,
                       knobs.tile_k + side),
                 options);
    expect_right(alike(problem, 2 * knobs.tile_m + side * down, 2 * knobs.tile_n + side * across,
                       knobs.tile_k * knobs.stages - side),
                 options);
  }
  expect_right(alike(problem, 8, 8, 2), options);
}

INSTANTIATE_TEST_SUITE_P(, HopperVariant, testing::Range(std::size_t{0}, hopper_variants().size()));

TEST_F(OnHopper, PinnedOrdersGridsAndStages) {
  for (const char* pins :
       {"tile=64x64x64,blocks=2,persistent=no", "split=8,cluster_k=8",
        "split=5,cluster_k=5,blocks=2", "tile=128x64x64,cluster=2x1,split=12,cluster_k=4",
        "parts=stream,split=2,grid=1000",
        "tile=64x48x64,stages=2,cluster=2x1,grid=2,band=3,bands=columns",
        "tile=256x112x64,stages=3,cluster=1x1,grid=1",
        "tile=128x128x64,schedule=pingpong,cluster=1x2,grid=1000,band=1000"}) {
    expect_right(plain(1000, 904, 520, "crr", Type::bf16, {}, 2), {.config = Config{pins}});
  }
}

// The narrow tile's parts meet in idle slots, and the wide one's in the ring.
TEST_F(OnHopper, AClusterOfAnySizeMeets) {
  for (const char* tile : {"16x64x64", "64x64x64"}) {
    for (int ways = 2; ways <= 8; ++ways) {
      const Config config{fmt::format("tile={},swap=yes,cluster=1x1,blocks=1,split={},cluster_k={}",
                                      tile, ways, ways)};
      expect_right(plain(13, 136, 1100), {.config = config});
    }
  }
}

// A block that sets up beside a busy one is slow, which brings out races within its warps.
TEST_F(OnHopper, ManyLaunchesThatShareSms) {
  if (emulated()) GTEST_SKIP() << "too slow on the emulator";
  for (const Case& problem : {plain(32, 32, 32, "rcr", Type::bf16, {}, 16384),
                              plain(8, 1408, 512, "rcr", Type::bf16, {}, 60)}) {
    Operands operands{problem, stream()};
    for (int call = 0; call < 5000; ++call) operands.multiply({.config = Config{"blocks=2"}});
    EXPECT_EQ(check(operands).fault, "");
  }
}

/// Builds a source as it would be for sm_80, in a binary for Hopper.
struct OlderCompiler : detail::gpu::Compiler {
  void require(const std::string& /*architecture*/) const override {}
  [[nodiscard]] std::string identity(const std::string& architecture) const override {
    return detail::cuda::nvrtc().identity(architecture);
  }
  [[nodiscard]] detail::gpu::Compiled compile(const detail::KernelSource& source,
                                              const std::string& architecture) const override {
    const std::string older = "#undef __CUDA_ARCH__\n#define __CUDA_ARCH__ 800\n" + source.text;
    return detail::cuda::nvrtc().compile({source.entry, older}, architecture);
  }
};

// The program finds such a binary in its cache.
TEST_F(OnHopper, RunsTheBranchesOfOlderCards) {
  if (emulated()) GTEST_SKIP() << "the emulator has only the branches of Hopper";
  const std::string pins = "kernel=portable,tile=64x64x16,warps=2x2,stages=2";
  for (const Type type : {Type::f64, Type::tf32}) {
    const TemporaryFolder cache;
    const Variant variant{plain(304, 208, 16, "rcr", type), {.config = Config{pins}}};
    const auto source = source_of(variant, "sm_90a");
    EXPECT_NE(binary_of(source, OlderCompiler{}, "sm_90a", detail::gpu::DiskCache{cache.path}),
              detail::cuda::nvrtc().compile(source, "sm_90a").binary);
    const Outcome outcome = run_heddle(
        fmt::format("gemm -m 304 -n 208 -k 16 --input {} --repeat 1 --config {}", name(type), pins),
        "HEDDLE_LOG=1 HEDDLE_CACHE_DIR=" + cache.path.string());
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.errors;
    EXPECT_THAT(outcome.errors, testing::HasSubstr("read heddle_portable"));
  }
}

}  // namespace
}  // namespace heddle::test
