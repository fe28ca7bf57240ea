// With NVRTC but no GPU: the kernels compile, and the assembler neither spills nor serialises them.

#include <gmock/gmock.h>

#include "gpu/cuda/cuda.hpp"
#include "tests/hopper_variants.hpp"

namespace heddle::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class KernelBuild : public testing::TestWithParam<std::size_t> {
 protected:
  void SetUp() override {
    try {
      detail::cuda::nvrtc();
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
  }

  static std::string report_on(const detail::KernelSource& source) {
    return detail::cuda::nvrtc().compile(source, "sm_90a").log;
  }
};

TEST_P(KernelBuild, HopperKernelIsClean) {
  const auto& [problem, options] = hopper_variants().at(GetParam());
  const detail::Request request = request_for(problem, options);
  SCOPED_TRACE(text(problem) + "; " + options.config.text());
  const auto config = detail::plan_hopper(request, h100()).choices.front().config;

  const std::string report = report_on(detail::hopper_source(config, request.problem));
  EXPECT_THAT(report, HasSubstr(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"));
  EXPECT_THAT(report, HasSubstr("Used 168 registers"));
  EXPECT_THAT(report, Not(HasSubstr("C75")));
  EXPECT_THAT(report, Not(HasSubstr("warning")));
}

INSTANTIATE_TEST_SUITE_P(Variant, KernelBuild,
                         testing::Range(std::size_t{0}, hopper_variants().size()));

TEST_F(KernelBuild, CommonKernelsAreClean) {
  for (const char* name : {"repack", "idle"}) {
    EXPECT_THAT(report_on(detail::common_source(name)),
                HasSubstr(" 0 bytes stack frame, 0 bytes spill stores"));
  }
}

TEST_F(KernelBuild, ASpillWouldBeSeen) {
  const detail::Request request =
      request_for(plain(512, 512, 512), {.config = Config{"tile=128x256x64,swap=no"}});
  auto config = detail::plan_hopper(request, h100()).choices.front().config;
  config.ping_pong = true;  // 256 sums for each thread.
  std::string report;
  try {
    report = report_on(detail::hopper_source(config, request.problem));
  } catch (const Error& error) {
    report = error.what();
  }
  EXPECT_THAT(report,
              testing::ContainsRegex("[1-9][0-9]* bytes spill stores|C75|Insufficient registers"));
}

TEST_F(KernelBuild, ACompilerErrorIsReported) {
  EXPECT_THAT([] { report_on({"broken", "no_such_type x;"}); },
              fails(ErrorCode::device_failure, "no_such_type"));
}

}  // namespace
}  // namespace heddle::test
