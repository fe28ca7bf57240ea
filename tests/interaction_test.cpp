// The dot interaction's results.

#include "cpu/interaction.hpp"
#include "core/architecture.hpp"
#include "cpu/host.hpp"
#include "harness/absent_gpu.hpp"
#include "harness/interaction_peer.hpp"
#include "ops/interaction_call.hpp"
#include "plan/interaction.hpp"
#include "runtime/registry.hpp"
#include "tests/interactions.hpp"

namespace heddle::test {
namespace {

using testing::ElementsAre;

constexpr std::array kInteractionTypes{Type::f16, Type::f32, Type::bf16, Type::tf32};

/// The same elements somewhere else: off their alignment, with gaps, by columns, or backwards.
void disturb(Layout& layout, std::mt19937& random) {
  const int way = static_cast<int>(random() % 8);
  const auto [rows, columns, batch] = layout.shape;
  if (way == 0) layout.offset = pick(random, {1, 2, 4});
  if (way == 1)
    layout = Layout::stacked(layout.type, layout.shape, 'r', columns + pick(random, {1, 8}));
  if (way == 2) layout = Layout::stacked(layout.type, layout.shape, 'c');
  if (way == 3) layout.strides = {-batch * columns, 1, columns};
}

InteractionCase random_interaction(std::mt19937& random) {
  const int64_t batch = 1 + random() % 5;
  const int64_t features = 1 + random() % pick(random, {4, 40, 40, 140});
  const int64_t dim = pick(random, {1, 8}) * (1 + random() % pick(random, {8, 40}));
  InteractionCase problem = interaction(batch, features, dim, pick(random, kInteractionTypes),
                                        {pick(random, {PairOrder::lower, PairOrder::upper}),
                                         random() % 2 == 0, pick(random, {1, 1, 8, 100})});
  for (harness::FeatureLayouts* it : {&problem.x, &problem.grad}) {
    if (random() % 2 == 0) {
      it->dense = Layout::stacked(it->matrices.type, {batch, dim}, 'r');
      it->matrices = Layout::stacked(it->matrices.type, {features - 1, dim, batch}, 'r');
      disturb(*it->dense, random);
    }
    disturb(it->matrices, random);
  }
  disturb(problem.packed, random);
  disturb(*problem.dense_grad, random);
  if (random() % 3 == 0) problem.dense_grad.reset();
  if (random() % 8 == 0) problem.x.matrices.strides.batch = 0;
  problem.add_dense_grad = random() % 2 == 0;
  problem.values = pick(random, {Values::normal, Values::small_integers});
  return problem;
}

class Interactions : public OnEachDevice {
 protected:
  void expect_both_right(const InteractionCase& problem) {
    InteractionOperands operands{problem, stream()};
    operands.forward();
    operands.backward();
    EXPECT_EQ(check_forward(operands), "") << text(problem);
    EXPECT_EQ(check_backward(operands), "") << text(problem);
  }

  /// Of one sample in f32.
  std::vector<float> forward(const std::vector<float>& x, int64_t dim,
                             const InteractionOptions& options) {
    const int64_t features = std::ssize(x) / dim;
    const int64_t width = interaction_width(features, dim, options);
    Workspace in{device()};
    Workspace out{device(), width * sizeof(float)};
    in.write(x);
    interact(row_major(in.data(), Type::f32, features, dim),
             row_major(out.data(), Type::f32, 1, width), stream(), options);
    return out.read<float>(stream());
  }

  /// Of one sample, with the upstream gradient's first columns added.
  template <class T>
  std::vector<T> backward(Type type, const std::vector<T>& x, const std::vector<T>& upstream,
                          int64_t dim, const InteractionOptions& options) {
    Workspace in{device()};
    Workspace row{device()};
    Workspace grad{device(), x.size() * sizeof(T)};
    in.write(x);
    row.write(upstream);
    const auto sample = [&](Workspace& it) {
      return row_major(it.data(), type, std::ssize(x) / dim, dim);
    };
    interact_backward(sample(in), row_major(row.data(), type, 1, std::ssize(upstream)),
                      {.grad = sample(grad), .add_dense_grad = true}, stream(), options);
    return grad.read<T>(stream());
  }
};

INSTANTIATE_TEST_SUITE_P(, Interactions, testing::Bool(), device_name);

TEST_P(Interactions, PairsComeInTheOrderThatIsAskedFor) {
  const std::vector<float> x{2, 3, 5, 7};
  EXPECT_THAT(forward(x, 1, {}), ElementsAre(2, 6, 10, 15, 14, 21, 35));
  EXPECT_THAT(forward(x, 1, {PairOrder::upper, false, 4}),
              ElementsAre(2, 6, 10, 14, 15, 21, 35, 0));
  EXPECT_THAT(forward(x, 1, {.diagonal = true}),
              ElementsAre(2, 4, 6, 9, 10, 15, 25, 14, 21, 35, 49));
  EXPECT_EQ(interaction_width(27, 128), 479);
  EXPECT_EQ(interaction_width(27, 128, {.pad_to = 8}), 480);
}

TEST_P(Interactions, EachFormOfTheKernelsIsRight) {
  for (const InteractionCase& problem : interaction_variants()) expect_both_right(problem);
}

TEST_P(Interactions, SmallAndLargeSamplesAreRight) {
  const bool quick = !on_gpu() || on_real_gpu();
  constexpr std::array kFeatures{1, 2, 33, 1024};
  constexpr std::array kDims{1, 13, 192, 1024};
  for (std::size_t i = 0; i < kFeatures.size(); ++i) {
    for (std::size_t j = 0; j < kDims.size(); ++j) {
      if (!quick && i + j != 3) continue;
      InteractionCase problem =
          interaction(kFeatures.at(i) > 100 ? 1 : 3, kFeatures.at(i), kDims.at(j),
                      kInteractionTypes.at((i + 2 * j + j / 2) % 4));
      problem.values = Values::normal;
      expect_both_right(problem);
    }
  }
  if (quick) expect_both_right(interaction(1, 4096, 8, Type::bf16, {PairOrder::upper}));
  if (quick) expect_both_right(interaction(2, 3, 100'003, Type::f32));
}

TEST_P(Interactions, ABatchMayBeEmptyOrLong) {
  expect_both_right(interaction(0, 27, 128));
  expect_both_right(interaction(5, 3, 0));
  expect_both_right(interaction(on_gpu() && emulated() ? 8000 : 66'000, 3, 2));
  if (on_real_gpu()) expect_both_right(interaction(70'000, 27, 128));
  if (on_real_gpu()) expect_both_right(interaction(700'000, 25, 256));  // Over 2^32 elements.
}

TEST_P(Interactions, RandomProblemsAreRight) {
  std::mt19937 random{7};
  for (int i = 0; i < (!on_gpu() ? 60 : on_real_gpu() ? 30 : 5); ++i) {
    SCOPED_TRACE(i);
    expect_both_right(random_interaction(random));
  }
}

// The loss is quadratic in X, so a central difference is exact.
TEST_P(Interactions, TheBackwardAgreesWithFiniteDifferences) {
  constexpr int64_t kDim = 3;
  std::mt19937 random;
  const auto numbers = [&](std::size_t count) {
    std::vector<float> all(count);
    for (float& it : all) it = static_cast<float>(random() % 9) - 4;
    return all;
  };
  for (const InteractionOptions& options : {InteractionOptions{}, {PairOrder::upper, true, 8}}) {
    const std::vector<float> x = numbers(5 * kDim);
    const std::vector<float> upstream = numbers(interaction_width(5, kDim, options));
    const auto loss = [&](std::size_t i, float step) {
      std::vector<float> moved = x;
      moved[i] += step;
      return std::inner_product(upstream.begin(), upstream.end(),
                                forward(moved, kDim, options).begin(), 0.0F);
    };
    const std::vector<float> grad = backward(Type::f32, x, upstream, kDim, options);
    for (std::size_t i = 0; i < x.size(); ++i)
      EXPECT_EQ(grad[i], (loss(i, 1) - loss(i, -1)) / 2) << i;
  }
}

TEST_P(Interactions, TwiceADiagonalEntryNeedNotFitItsType) {
  constexpr std::uint16_t kQuarter = 0x3400;
  constexpr std::uint16_t kLargest = 0x7bff;
  EXPECT_THAT(backward<std::uint16_t>(Type::f16, {kQuarter}, {0, kLargest}, 1, {.diagonal = true}),
              ElementsAre(kLargest - 0x400));
}

TEST_P(Interactions, ANanStaysInItsOwnPairs) {
  EXPECT_THAT(forward({2, 3, NAN, 7}, 1, {}),
              testing::Pointwise(testing::NanSensitiveFloatEq(),
                                 {2.0F, 6.0F, NAN, NAN, 14.0F, 21.0F, NAN}));
}

TEST_P(Interactions, AFirstCallCanBeCaptured) {
  InteractionOperands operands{interaction(3, 27, 128), stream()};
  const Graph graph(stream(), [&] { operands.forward(), operands.backward(); });
  EXPECT_NE(check_forward(operands), "");
  graph.replay(stream());
  EXPECT_EQ(check_forward(operands), "");
  EXPECT_EQ(check_backward(operands), "");
}

TEST(Planner, EveryInteractionFitsAndOnlyALargeOneIsReadTwice) {
  std::mt19937 random;
  for (int i = 0; i < 20'000; ++i) {
    const int64_t features = 1 + random() % pick(random, {40, 300, 4096});
    const int64_t dim = 1 + random() % pick(random, {20, 300, 5000, 2'000'000'000});
    const InteractionCase problem =
        interaction(pick(random, {1, 100}), features, dim, pick(random, kInteractionTypes),
                    {.diagonal = i % 2 == 0, .pad_to = pick(random, {1, 8, 1 << 20})});
    const detail::Target target = harness::gpu_of(pick(random, {"sm_90a", "sm_89", "gfx942"}));
    const int64_t room = architecture_of(target).shared_bytes;
    for (const detail::Interaction& call : calls_of(problem)) {
      const auto [config, grid] = plan_interaction(call, target);
      ASSERT_LE(config.shared_bytes(), room) << text(problem);
      ASSERT_LE(config.threads(), abi::interaction::Config::kMostThreads) << text(problem);
      ASSERT_TRUE(config.depth >= config.k() || config.warps == config.patches()) << text(problem);
      ASSERT_TRUE(config.tiles() == 1 ||
                  (features + 32) * (dim + 64) * config.element_bytes > room / 2)
          << text(problem);
      ASSERT_GT(grid, 0);
    }
  }
}

TEST_F(OnCpu, EveryInstructionSetInteracts) {
  std::mt19937 random;
  for (const detail::cpu::Isa& isa : detail::cpu::host_isas()) {
    for (int i = 0; i < 12; ++i) {
      InteractionOperands it{random_interaction(random), stream()};
      const InteractionCase& problem = it.problem;
      for (const detail::InteractionCall& call :
           {detail::InteractionCall{it.x.view(0), it.out.view(0), problem.options},
            {it.x.view(0), it.upstream.view(0), it.gradients(0), problem.options}})
        detail::cpu::make_interactor(isa)->run(call.call(), detail::queue_of(stream()));
      EXPECT_EQ(check_forward(it) + check_backward(it), "") << text(problem);
    }
  }
}

TEST_F(OnCpu, TheInteractionsPeerDoesAllTheWork) {
  harness::InteractionPeer peer{
      {"", 5, 27, 16, Type::f16, {PairOrder::upper, true, 8}}, stream(), 1};
  peer.forward(0);
  peer.backward(0);
  EXPECT_EQ(check_forward(peer.operands) + check_backward(peer.operands), "");
}

TEST_F(OnCpu, TheInteractionsCheckerCatchesOneWrongElement) {
  InteractionCase problem = interaction(3, 5, 8, Type::f32, {.pad_to = 8});
  problem.values = Values::normal;
  InteractionOperands operands{problem, stream()};
  const auto fault_with = [&](harness::Buffer& buffer, int64_t element) {
    operands.poison_outputs();
    operands.forward();
    operands.backward();
    stream().synchronize();
    float& spoilt = static_cast<float*>(buffer.view(0).data())[element];
    spoilt = std::isnan(spoilt) ? 0 : spoilt + 1e-3F;
    return check_forward(operands) + check_backward(operands);
  };
  for (const int column : {3, 12, 20})
    EXPECT_THAT(fault_with(operands.out, 24 + column),
                testing::StartsWith(fmt::format("out(1, {})", column)));
  EXPECT_THAT(fault_with(operands.out, 72), testing::StartsWith("memory outside out"));
  EXPECT_THAT(fault_with(operands.grad.buffers[0], 99),
              testing::StartsWith("grad(2, 3) of matrix 2"));
  EXPECT_THAT(fault_with(*operands.dense_grad, 9), testing::StartsWith("dense_grad(1, 1)"));
}

TEST_P(Interactions, WrongArgumentsAreRefusedBeforeAnythingIsWritten) {
  InteractionOperands operands{interaction(3, 27, 128), stream()};
  const View x = operands.x.view(0).matrices;
  const View out = operands.out.view(0);
  const View grad = operands.grad.view(0).matrices;
  const View upstream = operands.upstream.view(0);
  const auto as = [](const View& view, Type type, Shape shape, std::optional<Device> on = {}) {
    return View{view.data(), type, shape, view.strides(), on.value_or(view.device())};
  };
  const auto forwards = [&](const ConstFeatures& from, const View& to,
                            InteractionOptions options = {}) {
    return [=, this] { interact(from, to, stream(), options); };
  };
  const auto backwards = [&](const View& from, const InteractionGradients& to) {
    return [=, this] { interact_backward(x, from, to, stream()); };
  };
  EXPECT_THAT(backwards(as(upstream, Type::f16, {3, 478}), {grad}),
              refuses("upstream is 3 x 478 with batch 1, but must be 3 x 479"));
  EXPECT_THAT(backwards(as(upstream, Type::bf16, {3, 479}), {grad}),
              refuses("upstream is bf16, but must be f16"));
  EXPECT_THAT(backwards(upstream, {as(grad, Type::f16, {26, 128, 3})}),
              refuses("grad is 26 x 128"));
  EXPECT_THAT(backwards(upstream, {grad, as(out, Type::f16, {3, 127})}),
              refuses("dense_grad is 3 x 127"));
  EXPECT_THAT(backwards(upstream, {x}), refuses("overlaps X"));
  EXPECT_THAT(backwards(upstream, {grad, as(upstream, Type::f16, {3, 128})}),
              refuses("overlaps upstream"));
  EXPECT_THAT(backwards(upstream, {grad.batched(3, 0)}), refuses("grad overlaps itself"));
  EXPECT_THAT(forwards(x, out, {.pad_to = 8}), refuses("but must be 3 x 480"));
  EXPECT_THAT(forwards(x, out, {.pad_to = 0}), refuses("pad_to is 0"));
  EXPECT_THAT(forwards(x, out, {PairOrder{2}}), refuses("order is 2"));
  EXPECT_THAT(forwards(as(x, Type::f64, x.shape()), out),
              refuses("X is f64, but must be f16, bf16"));
  EXPECT_THAT(forwards(as(x, Type::f16, {0, 128, 3}), out), refuses("there are 0 features"));
  EXPECT_THAT(forwards(as(x, Type::f16, {4097, 128, 3}), out), refuses("from 1 to 4096"));
  EXPECT_THAT(forwards({as(upstream, Type::f16, {2, 128}), as(x, Type::f16, {26, 128, 3})}, out),
              refuses("dense is 2 x 128"));
  EXPECT_THAT(forwards(View{nullptr, Type::f16, x.shape(), x.strides(), device()}, out),
              refuses("X is null"));
  EXPECT_THAT([] { interaction_width(3, INT32_MAX); }, refuses("there may be at most 2147483647"));
  if (on_gpu()) {
    EXPECT_THAT(backwards(as(upstream, Type::f16, {3, 479}, Device::cpu()), {grad}),
                refuses("upstream is on cpu, but the stream is on " + device().name()));
  }
  EXPECT_THAT(check_forward(operands), testing::StartsWith("out(0, 0) of matrix 0 is nan"));
}

}  // namespace
}  // namespace heddle::test
