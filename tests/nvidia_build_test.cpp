// With NVRTC but no GPU: the kernels compile, and the assembler neither spills nor serialises them.

#include "gpu/cuda/cuda.hpp"
#include "gpu/gemm.hpp"
#include "harness/compile.hpp"
#include "plan/gpu.hpp"
#include "tests/fusions.hpp"
#include "tests/interactions.hpp"
#include "tests/variants.hpp"

namespace heddle::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class NvidiaBuild : public testing::TestWithParam<std::size_t> {
 protected:
  void SetUp() override { skip_without(detail::cuda::nvrtc); }

  static std::string report_on(const detail::KernelSource& source,
                               const std::string& architecture = "sm_90a") {
    return detail::cuda::nvrtc().compile(source, architecture).log;
  }

  static void expect_clean(const std::string& report, bool may_spill_a_word = false) {
    const auto clean = HasSubstr(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads");
    const auto word = HasSubstr(" 8 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads");
    EXPECT_THAT(report, testing::Conditional(may_spill_a_word, AnyOf(clean, word), clean));
    EXPECT_THAT(report, Not(HasSubstr("C75")));
    EXPECT_THAT(report, Not(HasSubstr("warning")));
  }
};

using HopperBuild = NvidiaBuild;
using PortableBuild = NvidiaBuild;

TEST_P(HopperBuild, IsClean) {
  const Variant& variant = hopper_variants().at(GetParam());
  SCOPED_TRACE(text(variant));
  const std::string report = report_on(source_of(variant, "sm_90a"));
  const detail::Knobs knobs = detail::knobs_of(variant.options.config);
  // The assembler fills every register with parts from scratch, and with a C it can take one too
  // many.
  const bool meets_in_scratch =
      knobs.parts == detail::Parts::stream ||
      (knobs.parts == detail::Parts::parallel && knobs.split > knobs.cluster_k);
  expect_clean(report, meets_in_scratch && variant.problem.c);
  const bool paired = knobs.blocks == 2;
  EXPECT_THAT(report, HasSubstr(paired ? "Used 80 registers" : "Used 168 registers"));
}

INSTANTIATE_TEST_SUITE_P(, HopperBuild, testing::Range(std::size_t{0}, hopper_variants().size()));

// Each target gets every type, and every way to load.
TEST_P(PortableBuild, IsClean) {
  constexpr std::array kTargets{"sm_80", "sm_89", "sm_90a", "sm_100", "sm_120"};
  const std::size_t first = GetParam() % 6 + GetParam() / 6;
  for (const std::size_t index : {first, first + 2}) {
    const std::string architecture = kTargets.at(index % kTargets.size());
    skip_without([&] { detail::cuda::nvrtc().require(architecture); });
    if (IsSkipped() || HasFatalFailure()) return;
    const Variant variant = portable_variant(GetParam(), architecture);
    SCOPED_TRACE(architecture + "; " + text(variant));
    expect_clean(report_on(source_of(variant, architecture), architecture));
  }
}

INSTANTIATE_TEST_SUITE_P(, PortableBuild, testing::Range(std::size_t{0}, kPortableVariants));

std::vector<Case> model_layers() {
  std::vector<Case> all = fused_variants();
  for (const auto& more : {fp8_variants(Type::e4m3), grouped_variants(), packed_variants()})
    all.insert(all.end(), more.begin(), more.end());
  return all;
}

using LayerBuild = NvidiaBuild;

TEST_P(LayerBuild, IsClean) {
  const Case problem = model_layers().at(GetParam());
  std::vector architectures{"sm_90a", "sm_80"};
  // There the portable kernel widens FP8 with an instruction.
  if (detail::info(problem.b.type).is_fp8()) architectures.push_back("sm_89");
  for (const char* architecture : architectures) {
    const detail::Target target = gpu_of(architecture);
    const detail::Request request = request_for(problem, {}, target);
    // Groups can take that one register too many, as a C can.
    const bool meets_in_scratch =
        std::visit([](const auto& it) { return it.config.sharing.in_grid; },
                   plan_gpu(request, target).front());
    for (const auto& source : detail::gpu::sources_for(request, target)) {
      SCOPED_TRACE(source.entry + "; " + text(problem));
      expect_clean(report_on(source, architecture), meets_in_scratch && problem.groups);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, LayerBuild, testing::Range(std::size_t{0}, model_layers().size()));

TEST_F(NvidiaBuild, KernelsWithSignalsAreClean) {
  for (const auto& [problem, options] : signalled_variants()) {
    for (const char* architecture : {"sm_90a", "sm_80"}) {
      const auto source =
          detail::gpu::sources_for(request_for(problem, options), gpu_of(architecture)).front();
      SCOPED_TRACE(source.entry + "; " + text(problem));
      expect_clean(report_on(source, architecture));
    }
  }
}

TEST_F(NvidiaBuild, InteractionsAreClean) {
  for (const InteractionCase& problem : interaction_variants()) {
    for (const detail::Interaction& call : calls_of(problem)) {
      for (const char* architecture : {"sm_90a", "sm_80"}) {
        const auto source = harness::interaction_source_for(call, gpu_of(architecture));
        SCOPED_TRACE(source.entry);
        expect_clean(report_on(source, architecture));
      }
    }
  }
}

TEST_F(NvidiaBuild, HelpersAreClean) {
  for (const auto& source :
       {detail::idle_source(), detail::settle_source(), detail::flag_helper_source(),
        detail::pack_source(abi::pack::Values{}), detail::pack_source(abi::pack::Numbers{}),
        detail::pack_source(abi::pack::Nibbles{})})
    expect_clean(report_on(source));
  expect_clean(report_on(detail::quantize_source(Type::bf16, Type::e4m3, false, true)));
  expect_clean(report_on(detail::quantize_source(Type::f32, Type::e5m2_fnuz, true, false)));
  for (const Type type : {Type::i8, Type::f16, Type::tf32}) {
    const detail::Routes routes =
        route(request_for(plain(9, 9, 999, "rrr", type)).problem, SIZE_MAX).value();
    expect_clean(report_on(detail::repack_source(routes.a.repack())));
    expect_clean(report_on(detail::repack_source(routes.b.repack())));
  }
}

TEST_F(NvidiaBuild, ASpillWouldBeSeen) {
  const detail::Request request = request_for(
      plain(512, 512, 512), {.config = Config{"tile=128x256x64,swap=no,split=1,parts=parallel"}});
  auto config = plan_hopper(request, gpu_of("sm_90a")).choices.front().config;
  config.ping_pong = true;  // 256 sums for each thread.
  std::string report;
  report += detail::why_fails([&] { report = report_on(gemm_source(config, request.problem)); });
  EXPECT_THAT(report,
              testing::ContainsRegex("[1-9][0-9]* bytes spill stores|C75|Insufficient registers"));
}

TEST_F(NvidiaBuild, WhatCannotBeCompiledIsReported) {
  EXPECT_THAT([] { report_on({"broken", "no_such_type x;"}); },
              fails(ErrorCode::device_failure, "no_such_type"));
  EXPECT_THAT([] { report_on(detail::idle_source(), "sm_990"); },
              fails(ErrorCode::unavailable, "so sm_990 needs a newer one"));
}

}  // namespace
}  // namespace heddle::test
