#include <cmath>
#include <numbers>
#include <utility>

#include "gpu/gemm.hpp"
#include "harness/absent_gpu.hpp"
#include "plan/gpu.hpp"
#include "runtime/registry.hpp"
#include "tests/fusions.hpp"

namespace heddle::test {
namespace {

using Snapshot = harness::Buffer::Snapshot;

HEDDLE_ON_EACH_DEVICE(Epilogues);

double plain_gelu(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

/// A named epilogue's result, and what its formula needs. The checker follows the expression that
/// a name builds, so it cannot tell if that is the wrong one.
struct Named {
  Named(const char* name, Stream& stream) : it(named(name, 5, 6, 7, "rcr", Type::f32), stream) {
    it.multiply();
    EXPECT_EQ(check(it).fault, "") << name;
  }
  [[nodiscard]] double product(int i, int j) const {
    double sum = 0;
    for (int k = 0; k < 7; ++k) sum += it.a.number(0, 0, i, k) * it.b.number(0, 0, k, j);
    return sum;
  }
  [[nodiscard]] double in(int slot, int i, int j) const {
    return it.in.at(slot).number(0, 0, i, j);
  }
  [[nodiscard]] double biased(int i, int j) const { return product(i, j) + in(0, 0, j); }
  [[nodiscard]] double d(int i, int j) const { return Snapshot{it.d, 0}.at(0, i, j); }
  [[nodiscard]] double out(int i, int j) const { return Snapshot{it.out.at(0), 0}.at(0, i, j); }

  Operands it;
};

TEST_F(OnCpu, NamedEpiloguesFollowTheirFormulas) {
  constexpr double kNear = 1e-5;
  const Named bias{"bias", stream()};
  EXPECT_NEAR(bias.d(3, 2), bias.biased(3, 2), kNear);
  const Named gelu{"bias_gelu", stream()};
  const Named aux{"bias_gelu_aux", stream()};
  for (int j = 0; j < 6; ++j) {
    EXPECT_NEAR(gelu.d(3, j), plain_gelu(gelu.biased(3, j)), kNear);
    EXPECT_NEAR(aux.d(3, j), plain_gelu(aux.biased(3, j)), kNear);
    EXPECT_NEAR(aux.out(3, j), aux.biased(3, j), kNear);
  }
  const Named residual{"bias_residual", stream()};
  EXPECT_NEAR(residual.d(3, 2), residual.biased(3, 2) + residual.in(1, 3, 2), kNear);
  const Named accumulate{"accumulate", stream()};
  EXPECT_NEAR(accumulate.d(3, 2), accumulate.product(3, 2) + accumulate.in(0, 3, 2), kNear);
  const Named gate{"swiglu", stream()};
  EXPECT_NEAR(gate.d(3, 2),
              gate.product(3, 2) / (1 + std::exp(-gate.product(3, 2))) * gate.product(3, 5), kNear);
}

TEST_P(Epilogues, GradientsAgreeWithFiniteDifferences) {
  constexpr double kStep = 1e-6;
  const Named dgelu{"dgelu_dbias", stream()};
  double column = 0;
  for (int i = 0; i < 5; ++i) {
    const double z = dgelu.in(0, i, 2);
    const double gradient =
        dgelu.product(i, 2) * (plain_gelu(z + kStep) - plain_gelu(z - kStep)) / (2 * kStep);
    EXPECT_NEAR(dgelu.d(i, 2), gradient, 1e-5);
    column += gradient;
  }
  EXPECT_NEAR(dgelu.out(0, 2), column, 1e-5);

  // Each derivative, less the slope of its own activation, in f64.
  const Case base = plain(4, 40, 0, "rcr", Type::f64);
  Case problem = fused(base, {base.d}, {base.d, base.d, base.d}, [=](const Tensors& it) {
    const Expr x = 2 * per_element(it.in[0]);
    const auto off = [&](auto activation, auto derivative) {
      return derivative(x) - (activation(x + kStep) - activation(x - kStep)) / (2 * kStep);
    };
    return Epilogue{off(relu, relu_derivative), store(it.out[0], off(gelu, gelu_derivative)),
                    store(it.out[1], off(gelu_erf, gelu_erf_derivative)),
                    store(it.out[2], off(silu, silu_derivative))};
  });
  problem.values = Values::normal;
  Operands operands{problem, stream()};
  operands.multiply();
  stream().synchronize();
  for (const harness::Buffer* buffer :
       {&operands.d, operands.out.data(), &operands.out[1], &operands.out[2]}) {
    Snapshot found{*buffer, 0};
    for (int i = 0; i < 160; ++i) EXPECT_NEAR(found.at(0, i / 40, i % 40), 0, 1e-8);
  }
}

TEST_P(Epilogues, EveryNamedOneIsRight) {
  for (const std::string_view name : harness::fusion_names()) {
    if (emulated() && name != "masked_silu" && name != "bias_gelu_aux") continue;
    expect_right(named(std::string{name}, 77, 90, 40));
    if (on_real_gpu()) expect_right(named(std::string{name}, 2048, 3072, 768));
  }
}

/// Both swaps, with k whole and in every way that the device can split it.
std::vector<GemmOptions> ways_for(const Case& problem, Device device) {
  const std::vector<const char*> few{"swap=no,split=1", "swap=yes,split=2"};
  const std::vector<const char*> all{
      "swap=no,split=1",      "swap=yes,split=1",     "swap=no,split=3",   "swap=yes,split=2",
      "split=2,parts=serial", "split=2,cluster_k=2",  "parts=stream",      "cluster=2x1",
      "cluster=1x2",          "schedule=cooperative", "schedule=pingpong", "stages=1,split=2",
      "stages=1,split=1"};
  std::vector<GemmOptions> ways;
  for (const char* pins : emulated() ? few : all) {
    const GemmOptions options{.config = Config{pins}};
    if (detail::why_fails([&] { candidates_for(problem, device, options); }).empty())
      ways.push_back(options);
  }
  EXPECT_GE(ways.size(), few.size());
  return ways;
}

TEST_P(Epilogues, AGateTakesOneMatrixOrTwo) {
  for (const Case& one :
       {named("swiglu", 150, 2 * 136, 200), named("swiglu", 7, 2 * 45, 133, "crc")}) {
    for (const GemmOptions& options : ways_for(one, device())) expect_right(one, options);
  }
  Case two = plain(40, 72, 96, "rcr", Type::bf16, Type::f32, 2);
  two.alpha = -2;
  Layout up = two.b;
  up.offset = emulated() ? 0 : 1;
  expect_right(fused(two, {up}, {},
                     [](const Tensors& it) { return Epilogue{acc() - 3 * acc_up(it.in[0])}; }));
}

TEST_P(Epilogues, ReductionsIgnorePaddingAndMaySumTheBatch) {
  int64_t batch = 1;
  for (const Case& base : {plain(150, 137, 200, "rcr", Type::bf16, Type::f32, 3),
                           plain(5, 1100, 150, "rrr", Type::i8, Type::i32, 3)}) {
    for (const GemmOptions& options : ways_for(with_every_reduction(base, 1), device())) {
      expect_right(with_every_reduction(base, batch), options);
      batch = 4 - batch;
    }
    if (emulated()) break;
  }
}

// A GPU loads several elements at once from such lines: A's run along k, and B's across it.
TEST_P(Epilogues, AlignedOperandsAreSummedAlongAndAcrossTheirLines) {
  expect_right(with_every_reduction(plain(24, 40, 4200, "rrr", Type::bf16, Type::f32, 2), 1));
}

std::size_t folds_on_a_gpu(const Case& problem, const GemmOptions& options) {
  const detail::Request request = harness::request_for(problem, options);
  return reductions_for(request, plan_gpu(request, harness::gpu_of("sm_90a"), 1).front())
      .folds.size();
}

TEST(FoldPlan, SpreadsOnlyIntoSpareScratchAndNotIfBatchInvariant) {
  const Case problem = fused(plain(16, 16, 8192, "rrr", Type::tf32), {}, {vector(16, Type::f32)},
                             [](const Tensors& it) { return Epilogue{sums_of_b(it.out[0])}; });
  const Config repacking{"kernel=hopper,split=1"};
  constexpr std::size_t kCopyOfB = 16UL * 8192 * 4;
  EXPECT_EQ(folds_on_a_gpu(problem, {.config = repacking, .scratch = {.limit = kCopyOfB + 4096}}),
            2);
  EXPECT_EQ(folds_on_a_gpu(problem, {.config = repacking, .scratch = {.limit = kCopyOfB}}), 1);
  EXPECT_EQ(folds_on_a_gpu(problem, {.batch_invariant = true}), 1);
}

// A GPU cuts such rows into parts, where it has scratch for their sums.
TEST_P(Epilogues, AFewLongRowsAreSummedWithScratchOrWithout) {
  for (const Case& base : {plain(72, 8, 2500, "crr", Type::bf16, Type::f32, 2),
                           plain(3, 2, 17001, "rcr", Type::i8, Type::i32)}) {
    const auto [m, n, batch] = base.d.shape;
    const Case problem = fused(
        base, {}, {vector(m, base.d.type, batch), vector(n, base.d.type)},
        [](const Tensors& it) { return Epilogue{sums_of_a(it.out[0]), sums_of_b(it.out[1])}; });
    const GemmOptions bare{.scratch = {.limit = 0}};
    EXPECT_GT(folds_on_a_gpu(problem, {}), 2);
    EXPECT_EQ(folds_on_a_gpu(problem, bare), 2);
    expect_right(problem);
    expect_right(problem, bare);
  }
}

// On a GPU the sums run beside their GEMM, with no wait of their own for the call before.
TEST_P(Epilogues, TheSumsOfAnOperandKeepTheOrderOfTheStream) {
  const int64_t m = on_real_gpu() ? 256 : 16;
  const int64_t k = 16 * m;
  const int calls = on_real_gpu() ? 200 : 2;
  Workspace memory{device(), static_cast<std::size_t>(4 * (2 * m * k + (calls + 2) * m * m))};
  auto* next = static_cast<float*>(memory.data());
  const auto take = [&](Type type, int64_t rows, int64_t columns) {
    return row_major(std::exchange(next, next + rows * columns), type, rows, columns);
  };
  const auto set = [&](const View& view, const Expr& value) {
    gemm(row_major(view.data(), Type::bf16, view.shape().rows, 0),
         row_major(view.data(), Type::bf16, 0, view.shape().columns), view, stream(),
         {.epilogue = {value}});
  };
  std::vector<View> totals;
  totals.reserve(calls);
  for (int i = 0; i < calls; ++i) totals.push_back(take(Type::f32, m, m));
  const View a = take(Type::bf16, m, k);
  const View ones = take(Type::bf16, k, m);
  const View d = take(Type::f32, m, m);
  const View sums = take(Type::f32, m, 1);
  set(ones, 1);
  // Replayed, the launches follow each other as closely as they can.
  const Graph graph(stream(), [&] {
    for (int i = 0; i < calls; ++i) {
      set(a, i);
      gemm(a, ones, d, stream(), {.config = Config{"split=1"}, .epilogue = {sums_of_a(sums)}});
      set(totals[i], per_element(d) + per_row(sums));
    }
  });
  graph.replay(stream());
  const std::vector<float> found = memory.read<float>(stream());
  for (int64_t i = 0; i < calls * m * m; ++i) ASSERT_EQ(found[i], i / (m * m) * 2 * k) << i;
}

TEST_P(Epilogues, ReductionsOfNothingAreZeros) {
  for (const auto& [m, n, k, batch] :
       {std::tuple{0, 9, 9, 1}, {9, 0, 9, 1}, {9, 9, 0, 1}, {9, 9, 9, 0}}) {
    expect_right(with_every_reduction(plain(m, n, k, "rcr", Type::bf16, Type::f32, batch), 1));
  }
}

TEST_P(Epilogues, ReductionsRepeatTheirBitsAndKeepToTheirScratch) {
  const int64_t size = emulated() ? 70 : 600;
  Operands operands{named("dgelu_dbias", size, size, 64, "rcr", Type::f32), stream()};
  const auto run = [&](const GemmOptions& options) {
    operands.reset_output();
    operands.multiply(options);
    EXPECT_EQ(check(operands).fault, "");
    Snapshot sums{operands.out[0], 0};
    std::vector<double> values(size);
    for (int64_t i = 0; i < size; ++i) values[i] = sums.at(0, 0, i);
    return values;
  };
  EXPECT_EQ(run({}), run({}));
  const GemmOptions limited{.scratch = {.limit = static_cast<std::size_t>(size * size / 2)}};
  EXPECT_LE(operands.prepare(limited).scratch_bytes, limited.scratch.limit);
  run(limited);
  run({.scratch = {.limit = operands.prepare().scratch_bytes}});
  EXPECT_THAT([&] { run({.scratch = {.limit = 0}}); },
              fails(ErrorCode::unsupported, "the epilogue's reductions"));
}

TEST_F(OnCpu, ARefusedLimitIsToldWhatIsEnough) {
  const Case problem = named("dgelu_dbias", 8192, 8192, 1024);
  const auto why = [&](std::size_t limit) {
    return detail::why_fails(
        [&] { prepare_for(problem, device(), {.scratch = {.limit = limit}}); });
  };
  const std::string refusal = why(0);
  std::size_t least = SIZE_MAX;
  for (std::size_t at = refusal.find("needs "); at != std::string::npos;
       at = refusal.find("needs ", at + 1))
    least = std::min<std::size_t>(least, std::stoul(refusal.substr(at + 6)));
  EXPECT_EQ(why(least), "");
  EXPECT_NE(why(least - 1), "");
}

TEST_P(Epilogues, TheSumsOfAnOperandAreNotRoundedToTf32) {
  expect_right(named("dbias_a", 16, 16, 16, "rcr", Type::tf32));
}

TEST_P(Epilogues, AnInputMayBeDAndComesAfterAlphaBetaAndC) {
  Case problem = plain(70, 50, 30, "rcr", Type::bf16, Type::f32);
  problem.c = Layout::stacked(Type::f16, problem.d.shape, 'c');
  problem.alpha = 0.5;
  problem.beta = -2;
  problem = fused(problem, {vector(1, Type::f64)}, {problem.d}, [](const Tensors& it) {
    return Epilogue{store(it.out[0], per_element(it.d)),
                    max(acc(), per_element(it.d)) * per_matrix(it.in[0])};
  });
  problem.fusion.reads_d = true;
  expect_right(problem);
}

TEST_P(Epilogues, AccHasOneValueWhereverItIsUsed) {
  Case problem = plain(20, 20, 8, "rcr", Type::bf16, Type::f32);
  problem.alpha = 0.1;
  Operands operands{fused(problem, {}, {}, [](const Tensors&) { return Epilogue{acc() + -acc()}; }),
                    stream()};
  operands.multiply();
  stream().synchronize();
  Snapshot d{operands.d, 0};
  for (int i = 0; i < 20 * 20; ++i) ASSERT_EQ(d.at(0, i / 20, i % 20), 0) << i;
}

TEST(EpilogueSource, HoldsNoValueAddressOrSize) {
  const auto sources = [](double constant, int64_t offset, int64_t m) {
    Layout bias = vector(64);
    bias.offset = offset;
    const Case problem = fused(plain(m, 64, 64), {bias}, {}, [=](const Tensors& it) {
      return Epilogue{acc() * constant + 1 + per_column(it.in[0])};
    });
    const GemmOptions options{.config =
                                  Config{"tile=64x64x64,swap=no,cluster=1x1,split=1,blocks=1"}};
    return detail::gpu::sources_for(harness::request_for(problem, options),
                                    harness::gpu_of("sm_90a"))
        .at(0)
        .text;
  };
  EXPECT_EQ(sources(1, 0, 64), sources(-7.25, 1, 1000));
}

TEST_F(OnCpu, TheCheckerSeesAWrongEpilogue) {
  // It checks one epilogue, after another has run.
  const auto fault = [&](const std::function<Epilogue(const Tensors&)>& ran) {
    Case base = plain(40, 30, 20, "rcr", Type::f32);
    base.values = Values::normal;
    Operands operands{fused(base, {}, {vector(30, Type::f32)}, ran), stream()};
    operands.multiply();
    operands.problem.fusion.build = [](const Tensors& it) {
      return Epilogue{gelu(acc()), column_sums(it.out[0], acc())};
    };
    return check(operands).fault;
  };
  using testing::StartsWith;
  EXPECT_EQ(
      fault([](const Tensors& it) { return Epilogue{gelu(acc()), column_sums(it.out[0], acc())}; }),
      "");
  EXPECT_THAT(fault([](const Tensors& it) {
                return Epilogue{gelu_erf(acc()), column_sums(it.out[0], acc())};
              }),
              StartsWith("D("));
  EXPECT_THAT(fault([](const Tensors& it) {
                return Epilogue{gelu(acc()), column_sums(it.out[0], acc() + 0.001)};
              }),
              StartsWith("epilogue output 1("));
  EXPECT_THAT(fault([](const Tensors&) { return Epilogue{gelu(acc())}; }),
              StartsWith("epilogue output 1("));
}

}  // namespace
}  // namespace heddle::test
