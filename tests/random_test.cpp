// Seeded random calls: with each feature by itself, and as `heddle check` mixes them.

#include "harness/absent_gpu.hpp"
#include "harness/survey.hpp"
#include "ops/gemm_call.hpp"
#include "runtime/registry.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

/// None of them may be refused.
void expect_random_calls(Stream& stream, unsigned seed, harness::Extras extras, int on_cpu) {
  harness::Dice dice{seed};
  int64_t bounded = 0;
  int64_t unbounded = 0;
  const int count = stream.device() == Device::cpu() ? on_cpu : emulated() ? 4 : on_cpu / 3;
  for (int i = 0; i < count; ++i) {
    harness::Call call{random_case(dice, extras)};
    call.options = random_options(dice, extras, call.problem);
    pin_at_random(dice, call.problem, stream.device(), call.options);
    SCOPED_TRACE(text(call.problem) + "; " + call.options.config.text());
    const harness::Verdict verdict = try_call(call, stream);
    ASSERT_EQ(verdict.fault, "");
    bounded += verdict.bounded;
    unbounded += verdict.unbounded;
  }
  EXPECT_GT(bounded, 100 * unbounded) << "the reference allows anything too often";
}

HEDDLE_WITH_SEEDS(RandomGemm, 15U);
TEST_P(RandomGemm, IsRight) {
  expect_random_calls(stream(), seed(), {.quantized = seed() >= 10}, 100);
}

HEDDLE_WITH_SEEDS(RandomEpilogue, 7U);
TEST_P(RandomEpilogue, IsRight) {
  expect_random_calls(stream(), seed(), {.quantized = seed() >= 4, .fused = true}, 30);
}

HEDDLE_WITH_SEEDS(RandomGroups, 4U);
TEST_P(RandomGroups, AreRight) {
  expect_random_calls(stream(), seed(), {.quantized = seed() % 2 == 1, .grouped = true}, 40);
}

HEDDLE_WITH_SEEDS(RandomWeights, 6U);
TEST_P(RandomWeights, AreRight) { expect_random_calls(stream(), seed(), {.packed = true}, 50); }

HEDDLE_WITH_SEEDS(RandomSignals, 2U);
TEST_P(RandomSignals, AreRightAndAnnounced) {
  expect_random_calls(stream(), seed(), {.fused = seed() == 1, .signalled = true}, 36);
}

TEST_F(OnCpu, ACaseIsPlannedAlikeWithAndWithoutItsMemory) {
  harness::Dice dice{0};
  for (int i = 0; i < 60; ++i) {
    Operands it{
        random_case(dice, {.quantized = i % 3 == 1, .packed = i % 3 == 2, .fused = i % 4 == 0}),
        stream()};
    const detail::GemmCall real{it.factor(GemmOperand::a), it.factor(GemmOperand::b), it.d.view(0),
                                it.complete({})};
    EXPECT_TRUE(real.request ==
                request_for(it.problem, {}, detail::processor_of(device()).target()))
        << text(it.problem);
  }
}

HEDDLE_ON_EACH_DEVICE(RandomSurvey);

TEST_P(RandomSurvey, LaterCasesOfAFormAddNoKernel) {
  const int cases = on_gpu() ? 3 : 50;
  const auto run = [&](int first) {
    return harness::survey(device(), {7, first, cases}, [](const auto&) {});
  };
  const harness::Survey first = run(0);
  const harness::Survey later = run(harness::kForms);
  for (const harness::Survey& it : {first, later}) {
    EXPECT_EQ(it.cases, cases);
    for (const auto& failure : it.failures)
      ADD_FAILURE() << failure.command << ": " << failure.fault;
  }
  EXPECT_EQ(first.kernels, later.kernels);
  EXPECT_NE(text(harness::numbered_call(7, 0, device()).problem),
            text(harness::numbered_call(7, harness::kForms, device()).problem));
}

}  // namespace
}  // namespace heddle::test
