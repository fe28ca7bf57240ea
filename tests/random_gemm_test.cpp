#include "tests/generator.hpp"

namespace heddle::test {
namespace {

HEDDLE_WITH_SEEDS(RandomGemm, 15U);

TEST_P(RandomGemm, IsRight) {
  const unsigned seed = std::get<1>(GetParam());
  Generator generator{seed, seed >= 10};
  for (int i = 0; i < (emulated() ? 4 : on_gpu() ? 25 : 100); ++i) {
    Operands operands{generator.problem(), stream()};
    const GemmOptions options = generator.options(operands);
    const Plan plan = operands.prepare(options);
    SCOPED_TRACE(text(operands.problem) + "; " + plan.config.text());
    EXPECT_LE(plan.scratch_bytes, options.scratch.limit);
    operands.multiply(options);
    ASSERT_EQ(check(operands).fault, "");
  }
}

}  // namespace
}  // namespace heddle::test
