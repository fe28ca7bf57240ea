// The tensors of an epilogue that the Hopper kernel moves by TMA, or holds in registers.

#include "tests/fusions.hpp"
#include "tests/variants.hpp"

namespace heddle::test {
namespace {

abi::hopper::Config kernel_for(const Case& problem, const std::string& pins = "") {
  const detail::Request request = request_for(problem, {.config = Config{pins}});
  return std::get<detail::HopperChoice>(plan_gpu(request, gpu_of("sm_90a"), 1).front()).config;
}

/// Adds all the inputs, and stores the sum in every output.
Case summing(const Case& base, std::vector<Layout> in, std::vector<Layout> out) {
  return fused(base, std::move(in), std::move(out), [](const Tensors& it) {
    Expr sum = acc();
    for (const View& input : it.in) sum = 2 * sum + per_element(input);
    Epilogue epilogue{-sum};
    for (const View& output : it.out) epilogue.push_back(store(output, sum));
    return epilogue;
  });
}

TEST(StagingPlan, TakesTheTensorsThatTmaCanMove) {
  const Case base = plain(512, 512, 512);
  const auto count = [&](const Layout& in, const Layout& out) {
    const auto staged = kernel_for(summing(base, {in}, {out})).staged;
    return std::pair<int, int>{staged.inputs, staged.outputs - 1};
  };
  Layout shifted = base.d;
  shifted.offset = 1;
  Layout broadcast = base.d;
  broadcast.strides.row = 0;
  EXPECT_EQ(count(base.d, base.d), std::pair(1, 1));
  EXPECT_EQ(count(shifted, base.d), std::pair(0, 1));
  EXPECT_EQ(count(broadcast, shifted), std::pair(0, 0));
  EXPECT_EQ(count(Layout::stacked(Type::f64, base.d.shape, 'r'), base.d), std::pair(0, 1));
}

TEST(StagingPlan, ReadsRaggedLinesButDoesNotWriteThem) {
  const Layout ragged = Layout::stacked(Type::bf16, {512, 509, 1}, 'r', 512);
  const auto staged = kernel_for(summing(plain(512, 509, 512), {ragged}, {ragged})).staged;
  EXPECT_EQ(staged.inputs, 1);
  EXPECT_EQ(staged.outputs, 1);
}

TEST(StagingPlan, GivesWayToPinnedStages) {
  const Case base = plain(512, 512, 512);
  const Case problem = summing(base, std::vector(6, base.d), {base.d});
  EXPECT_EQ(kernel_for(problem).staged.count(), 5);
  const abi::hopper::Config pinned = kernel_for(problem, "tile=64x64x64,stages=13");
  EXPECT_LT(pinned.staged.count(), 5);
  EXPECT_LE(pinned.shared_bytes(), pinned.shared_limit());
}

constexpr std::array kPins{
    "tile=128x128x64,schedule=pingpong,swap=no,split=1,grid=1",
    "tile=96x128x64,schedule=cooperative,swap=yes,split=1,cluster=2x1,grid=2",
    "tile=64x32x64,schedule=pingpong,swap=no,split=1,blocks=2,grid=3",
    "tile=64x64x64,swap=yes,parts=stream,grid=5",
    "tile=128x48x64,swap=no,split=2,parts=serial,grid=2",
    "tile=128x64x64,swap=no,split=2,cluster_k=2"};

class HopperStaging : public OnHopper, public testing::WithParamInterface<std::size_t> {};

TEST_P(HopperStaging, MovesEveryWidthInEitherOrder) {
  std::mt19937 random(GetParam());
  const Case base = plain(200, 152, 136, pick(random, kLayouts), Type::bf16,
                          pick(random, {Type::bf16, Type::f32}), 2);
  const auto like_d = [&](Type type, int64_t batch) {
    return Layout::stacked(type, {200, 152, batch}, pick(random, {'r', 'c'}), 208);
  };
  const Case problem =
      summing(base, {like_d(Type::i8, 2), like_d(Type::f16, 1), like_d(Type::f32, 2)},
              {like_d(pick(random, {Type::bf16, Type::f32}), 2)});
  const char* pins = kPins.at(GetParam());
  EXPECT_EQ(kernel_for(problem, pins).staged.count(), 5);
  expect_right(problem, {.config = Config{pins}});
}

TEST_P(HopperStaging, HoldsVectorsOfEveryWidth) {
  std::mt19937 random(GetParam());
  const Case base = plain(200, 152, 136, pick(random, kLayouts), Type::bf16, Type::bf16, 2);
  std::array types{Type::i8, Type::f16, Type::i32, Type::f64};
  std::ranges::shuffle(types, random);
  const Case problem = fused(base,
                             {vector(200, types[0], 2), vector(152, types[1]),
                              vector(152, types[2], 2), vector(1, types[3], 2)},
                             {}, [](const Tensors& it) {
                               return Epilogue{(acc() + per_column(it.in[1])) * per_row(it.in[0]) -
                                               per_column(it.in[2]) * per_matrix(it.in[3])};
                             });
  expect_right(problem, {.config = Config{kPins.at(GetParam())}});
}

INSTANTIATE_TEST_SUITE_P(, HopperStaging, testing::Range(std::size_t{0}, kPins.size()));

TEST_F(OnHopper, AStagedCMayBeDOrHaveNoMemory) {
  const char* pins = "tile=128x128x64,schedule=cooperative,swap=no,split=1,grid=1";
  Case problem = plain(200, 152, 72);
  problem.c_is_d = true;
  problem.beta = -2;
  EXPECT_EQ(kernel_for(problem, pins).staged.inputs, 1);
  expect_right(problem, {.config = Config{pins}});

  Operands operands{plain(200, 152, 72), stream()};
  gemm(operands.a.view(0), operands.b.view(0), operands.d.view(0), stream(),
       {.c = problem.d.view(nullptr, device()), .config = Config{pins}});
  EXPECT_EQ(check(operands).fault, "");
}

TEST_F(OnHopper, AnInputThatIsNotStagedIsFencedFromStagedOutputs) {
  const Case base = plain(72, 56, 24);
  const Case problem = summing(base, std::vector(4, base.d), {base.d});
  EXPECT_THAT(source_of({problem, {}}, "sm_90a").text, testing::HasSubstr("fence_global"));
  expect_right(problem);
}

}  // namespace
}  // namespace heddle::test
