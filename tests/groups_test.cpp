#include "tests/fusions.hpp"
#include "tests/signals.hpp"

namespace heddle::test {
namespace {

using enum Groups::Of;

/// An empty group, one of a single line, one over several tiles, and a rest that none has.
const std::vector kEnds{0, 1, 37, 37, 301, 317};

class Grouped : public OnEachDevice {
 protected:
  /// Each form of the device's kernel, and each way to cut k.
  std::vector<std::string> forms() {
    if (!on_gpu()) return {"swap=no", "swap=yes,split=3", "stages=1"};
    std::vector<std::string> all{"kernel=portable,tile=64x64x32,split=3,parts=parallel",
                                 "kernel=portable,tile=64x64x32,swap=yes,split=2,parts=serial"};
    if (!on_hopper()) return all;
    all.insert(all.end(),
               {"tile=128x128x64,schedule=cooperative,swap=no,cluster=2x1,split=1,grid=2",
                "tile=32x64x64,swap=yes,cluster=1x2,split=4,cluster_k=2",
                "tile=64x64x64,schedule=pingpong,cluster=1x1,parts=stream,grid=5"});
    return all;
  }
};

INSTANTIATE_TEST_SUITE_P(, Grouped, testing::Bool(), device_name);

TEST_P(Grouped, RowsGoThroughEachFormOfTheKernel) {
  for (const std::string& form : forms())
    expect_right(grouped(plain(333, 136, 264), rows, kEnds), {.config = Config{form}});
}

TEST_P(Grouped, KGoesThroughEachFormOfTheKernel) {
  for (const std::string& form : forms())
    expect_right(grouped(plain(136, 72, 333, "crr"), k, kEnds), {.config = Config{form}});
}

TEST_P(Grouped, BadEndsAreClamped) {
  const std::vector ends{-5, 40, 20, INT32_MIN, 90, INT32_MAX, 7};
  expect_right(grouped(plain(104, 72, 104), rows, ends));
  expect_right(grouped(plain(104, 72, 104, "crr"), k, ends));
}

TEST_P(Grouped, EachGroupHasItsOwnBiasAndTheRestHasNone) {
  const Case problem = grouped(plain(333, 72, 64), rows, kEnds);
  expect_right(
      fused(problem, {vector(72, Type::bf16, std::ssize(kEnds))}, {problem.d},
            [](const Tensors& it) { return epilogues::bias_gelu_aux(it.in[0], it.out[0]); }));
}

TEST_P(Grouped, AnExpertLayerInFp8) {
  Case problem =
      grouped(named("swiglu", 333, 256, 272, "rcr", Type::e4m3, Type::bf16), rows, kEnds);
  for (const ScaleBlock of_a : {ScaleBlock{1, 128}, {128, 128}})
    expect_right(scaled(problem, of_a, {128, 128}));
}

TEST_P(Grouped, ANanStaysInItsGroupOfK) {
  constexpr std::uint16_t kOne = 0x3f80;
  std::vector<std::uint16_t> values(100UL * 8, kOne);
  std::fill_n(&values[30UL * 8], 5 * 8, 0xffff);
  Workspace x{device()};
  Workspace ends{device()};
  Workspace d{device(), 3UL * 64 * sizeof(float)};
  x.write(values);
  ends.write(std::vector{30, 35, 100});
  const View tokens = row_major(x.data(), Type::bf16, 100, 8);
  gemm(tokens.transposed(), tokens, row_major(d.data(), Type::f32, 8, 8).batched(3, 64), stream(),
       {.groups = Groups{row_major(ends.data(), Type::i32, 3, 1), k}});
  const std::vector<float> found = d.read<float>(stream());
  EXPECT_THAT(std::span{found}.first(64), testing::Each(30));
  EXPECT_THAT(std::span{found}.subspan(64, 64), testing::Each(testing::IsNan()));
  EXPECT_THAT(std::span{found}.last(64), testing::Each(65));
}

TEST_P(Grouped, AReplayReadsTheEndsAgain) {
  Operands operands{grouped(plain(333, 72, 64), rows, kEnds), stream()};
  const Graph graph{stream(), [&] { operands.multiply(); }};
  for (const std::vector<int>& ends : {kEnds, {5, 6, 7, 200, 200, 333}}) {
    operands.problem.groups->ends = ends;
    operands.ends.write(ends);
    operands.reset_output();
    graph.replay(stream());
    EXPECT_EQ(check(operands).fault, "");
  }
}

TEST_P(Grouped, TheCheckerSeesAGroupThatEndsOneLineOff) {
  for (const Groups::Of of : {rows, k}) {
    for (const std::size_t group : {2, 5}) {
      Operands operands{grouped(plain(333, 72, 333), of, kEnds), stream()};
      operands.multiply();
      --operands.problem.groups->ends.at(group);
      EXPECT_NE(check(operands).fault, "");
    }
  }
}

// Groups start and end within granules, some are empty, and some lines follow the last.
TEST_P(Grouped, ReductionsAreOfEachGroupOrOfAll) {
  const std::vector ends{3, 3, 18, 19, 90, 270};
  for (const int64_t batch : {1, 6}) {
    const char* layout = batch == 1 ? "rcr" : "crc";
    Case by_rows = with_every_reduction(grouped(plain(300, 72, 40, layout), rows, ends), batch);
    by_rows.fusion.out[0].shape.batch = by_rows.fusion.out[3].shape.batch = 1;
    expect_right(by_rows);
    expect_right(with_every_reduction(grouped(plain(40, 72, 300, layout), k, ends), batch));
  }
}

TEST_P(Grouped, ReductionsGoWithEveryConfigurationAndWithSignals) {
  std::mt19937 random;
  Case problem =
      with_every_reduction(grouped(plain(700, 200, 136), rows, {5, 37, 38, 400, 690}), 5);
  problem.fusion.out[0].shape.batch = problem.fusion.out[3].shape.batch = 1;
  const std::vector<Config> configs = candidates_for(problem, device(), {});
  for (int i = 0; i < (emulated() ? 2 : 8); ++i)
    expect_right(problem, {.config = pick(random, configs)});
  FlagArray flags{device(), 7, 1};
  expect_right(problem, {.signals = {.wait = flags.at(), .chunk = 100}});
  for (const auto& [m, n] : {std::pair{0, 8}, {8, 0}}) {
    expect_right(with_every_reduction(grouped(plain(m, n, 24), rows, {2, 8}), 1));
    expect_right(with_every_reduction(grouped(plain(m, n, 24), k, {2, 20}), 2));
  }
}

TEST_P(Grouped, WhatDoesNotFitIsRefusedByName) {
  const auto preparing = [&](const Case& problem, const GemmOptions& options = {}) {
    return [=, this] { harness::prepare_for(problem, device(), options); };
  };
  const auto lacks = [](const std::string& words) { return fails(ErrorCode::unsupported, words); };
  const Case by_rows = grouped(plain(16, 16, 16), rows, {4, 16});
  const Case by_k = grouped(plain(16, 16, 16), k, {4, 16});
  Case it = by_rows;
  it.groups = by_k.groups;
  EXPECT_THAT(preparing(it), refuses("B has batch 2, but with 2 groups of k it must have 1"));
  it.groups = {rows, {1, 2, 3}};
  EXPECT_THAT(preparing(it), refuses("B has batch 2, but with 3 groups of rows it must have 3"));
  it.groups = {rows, {}};
  EXPECT_THAT(preparing(it), refuses("groups.ends is 1 x 0"));
  it.groups->layout.type = Type::f32;
  EXPECT_THAT(preparing(it), lacks("groups.ends is f32, but must be i32"));
  EXPECT_THAT(preparing(by_rows, {.provider = Provider::vendor}), lacks("the vendor provider"));
  EXPECT_THAT(preparing(with_every_reduction(by_rows, 2)),
              refuses("epilogue output 1 has batch 2"));
  EXPECT_THAT(preparing(scaled(by_k, {1, 128}, {1, 128})), lacks("scales that vary along k"));
  EXPECT_THAT(preparing(by_k, {.batch_invariant = true}), lacks("batch_invariant"));
  EXPECT_THAT(preparing(by_rows, {.signals = {.announce = Flags{}, .chunk = 4, .pivot = 1}}),
              lacks("with a pivot"));
}

TEST(GroupedRow, CountsTheBytesOfNoEmptyGroup) {
  harness::Row row{.m = 1, .n = 8, .k = 8};
  const double plain_bytes = row.bytes();
  row.groups = 100;
  EXPECT_EQ(row.bytes(), plain_bytes);
}

}  // namespace
}  // namespace heddle::test
