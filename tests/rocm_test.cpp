// With the real ROCm runtime and compilers, but no GPU: its symbols, and the code objects.

#include <fmt/format.h>

#include "core/architecture.hpp"
#include "gpu/gemm.hpp"
#include "gpu/hip/api.hpp"
#include "gpu/hip/hip.hpp"
#include "harness/compile.hpp"
#include "tests/fusions.hpp"
#include "tests/interactions.hpp"
#include "tests/variants.hpp"

namespace heddle::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Rocm : public testing::TestWithParam<std::size_t> {
 protected:
  void SetUp() override {
    skip_without([] {
      detail::hip::hiprtc();
      if (run("clang-22 --version && ld.lld-22 --version && llvm-objdump-22 --version").status != 0)
        throw Error{ErrorCode::unavailable, "clang-22, lld-22 or llvm-22 is not installed"};
    });
  }

  /// The code object's metadata and instructions. Clang compiles what this hipRTC does not know.
  static std::string listing_of(const detail::KernelSource& source,
                                const std::string& architecture) {
    const TemporaryFolder folder;
    std::string command = fmt::format("cd '{}' && ", folder.path.string());
    if (detail::why_fails([&] { detail::hip::hiprtc().require(architecture); }).empty()) {
      const auto [binary, log] = detail::hip::hiprtc().compile(source, architecture);
      EXPECT_THAT(log, Not(HasSubstr("warning")));
      std::ofstream{folder.path / "code"} << binary;
    } else {
      std::ofstream{folder.path / "kernel.hip"} << source.text;
      command += fmt::format(
          "clang-22 -x hip -std=c++20 -O3 -Werror --cuda-device-only --no-gpu-bundle-output "
          "-nogpulib "
          "-nogpuinc --offload-arch={} -I'{}' -include tests/rtc_builtins.cuh kernel.hip -o code "
          "&& ",
          architecture, HEDDLE_ROOT);
    }
    const Outcome outcome =
        run(command + "llvm-readelf-22 --notes code && llvm-objdump-22 -d code");
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
    return outcome.out;
  }

  static int number_in(const std::string& listing, const std::string& key) {
    return std::stoi(listing.substr(listing.find(key + ":") + key.size() + 1, 40));
  }
};

using RocmBuild = Rocm;

TEST_P(RocmBuild, HasMfmaAndNoSpillsAndFitsLds) {
  for (const std::string architecture : {"gfx90a", "gfx942", "gfx950"}) {
    const Variant variant = portable_variant(GetParam(), architecture);
    SCOPED_TRACE(architecture + "; " + text(variant));
    const std::string listing = listing_of(source_of(variant, architecture), architecture);
    const auto config =
        plan_portable(request_for(variant.problem, variant.options), gpu_of(architecture))
            .choices.at(0)
            .config;
    EXPECT_NE(listing.find("v_mfma_"), std::string::npos);
    EXPECT_EQ(number_in(listing, ".private_segment_fixed_size"), 0);
    EXPECT_EQ(number_in(listing, ".wavefront_size"), 64);
    EXPECT_EQ(number_in(listing, ".max_flat_workgroup_size"), config.threads());
    EXPECT_LE(number_in(listing, ".group_segment_fixed_size") + config.shared_bytes(),
              architecture == "gfx950" ? 160 << 10 : 64 << 10);
  }
}

INSTANTIATE_TEST_SUITE_P(, RocmBuild, testing::Range(std::size_t{0}, kPortableVariants));

using RocmEpilogueBuild = Rocm;

TEST_P(RocmEpilogueBuild, HasNoSpills) {
  const Case problem = fused_variants().at(GetParam());
  const char* architecture = std::array{"gfx90a", "gfx942", "gfx950"}.at(GetParam() % 3);
  for (const auto& source : detail::gpu::sources_for(request_for(problem), gpu_of(architecture))) {
    SCOPED_TRACE(source.entry + "; " + text(problem));
    EXPECT_EQ(number_in(listing_of(source, architecture), ".private_segment_fixed_size"), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, RocmEpilogueBuild,
                         testing::Range(std::size_t{0}, fused_variants().size()));

TEST_F(Rocm, EachFormatOfFp8GoesOnlyToTheInstructionsThatReadIt) {
  std::size_t turn = 0;
  for (const Type type : {Type::e4m3, Type::e4m3_fnuz}) {
    for (const Case& problem : fp8_variants(type)) {
      const std::string architecture = std::array{"gfx90a", "gfx942", "gfx950"}.at(turn++ % 3);
      SCOPED_TRACE(architecture + "; " + text(problem));
      const std::string listing = listing_of(source_of({problem}, architecture), architecture);
      EXPECT_EQ(number_in(listing, ".private_segment_fixed_size"), 0);
      EXPECT_EQ(
          listing.find("_fp8_fp8") != std::string::npos,
          problem.a.type == type && architecture == (type == Type::e4m3 ? "gfx950" : "gfx942"));
    }
  }
  const auto quantize = detail::quantize_source(Type::f32, Type::e4m3_fnuz, true, false);
  EXPECT_EQ(number_in(listing_of(quantize, "gfx942"), ".private_segment_fixed_size"), 0);
}

TEST_F(Rocm, PackedWeightsSpillNothingAndSparseOnesHaveTheirInstruction) {
  std::size_t turn = 1;
  for (const Case& problem : packed_variants()) {
    const std::string architecture = std::array{"gfx90a", "gfx950", "gfx942"}.at(turn++ % 3);
    SCOPED_TRACE(architecture + "; " + text(problem));
    const std::string listing = listing_of(source_of({problem}, architecture), architecture);
    EXPECT_EQ(number_in(listing, ".private_segment_fixed_size"), 0);
    EXPECT_EQ(listing.find("v_smfmac_f32_16x16x32") != std::string::npos,
              problem.packing->sparsity != Sparsity::dense && architecture != "gfx90a");
  }
  EXPECT_THAT(listing_of(detail::pack_source(abi::pack::Values{}), "gfx942"),
              HasSubstr("heddle_pack"));
}

TEST_F(Rocm, GroupsSpillNothing) {
  for (const auto& source :
       {source_of({grouped_variants().front()}, "gfx942"),
        source_of({grouped_variants().at(5)}, "gfx942"), detail::segments_source()})
    EXPECT_EQ(number_in(listing_of(source, "gfx942"), ".private_segment_fixed_size"), 0);
}

TEST_F(Rocm, InteractionsHaveMfmaAndNoSpills) {
  std::size_t turn = 0;
  for (const InteractionCase& problem : interaction_variants()) {
    for (const detail::Interaction& call : calls_of(problem)) {
      const char* architecture = std::array{"gfx90a", "gfx942", "gfx950"}.at(turn++ % 3);
      const auto source = harness::interaction_source_for(call, gpu_of(architecture));
      SCOPED_TRACE(source.entry + "; " + architecture);
      const std::string listing = listing_of(source, architecture);
      EXPECT_NE(listing.find("v_mfma_"), std::string::npos);
      EXPECT_EQ(number_in(listing, ".private_segment_fixed_size"), 0);
    }
  }
}

/// A write-back, and soon after it the store of a word.
auto releases(bool on_gfx90a) {
  return testing::ContainsRegex(fmt::format(
      "buffer_wbl2{0}([^\n]*\n){{1,4}}[^\n]*_store_dword [^\n]*{0}", on_gfx90a ? "" : " sc0 sc1"));
}

// Only the scope of the system reaches the host, a copy and a peer. A kernel that only waits, or
// only announces, has no other reason for these instructions.
TEST_F(Rocm, L2IsInvalidatedAfterAFlagIsSeenAndWrittenBackBeforeOneIsSet) {
  for (const std::string architecture : {"gfx90a", "gfx942", "gfx950"}) {
    SCOPED_TRACE(architecture);
    const auto listing = [&](const Signals& signals) {
      const GemmOptions options{.config = Config{"tile=64x64x32,split=1,parts=parallel"},
                                .signals = signals};
      const std::string text =
          listing_of(source_of({plain(8192, 8192, 1024), options}, architecture), architecture);
      EXPECT_EQ(number_in(text, ".private_segment_fixed_size"), 0);
      return text;
    };
    const bool old = architecture == "gfx90a";
    EXPECT_THAT(listing({.wait = Flags{}, .chunk = 1024}),
                HasSubstr(old ? "buffer_invl2" : "buffer_inv sc0 sc1"));
    const std::string announcing = listing({.announce = Flags{}, .chunk = 1024});
    EXPECT_THAT(announcing, releases(old));
  }
  for (const auto& source : {detail::settle_source(), detail::flag_helper_source()})
    EXPECT_THAT(listing_of(source, "gfx942"), releases(false));
}

TEST_F(Rocm, ASpillWouldBeSeen) {
  const detail::Request request =
      request_for(plain(512, 512, 512), {.config = Config{"tile=256x256x32,warps=2x4"}});
  auto config = plan_portable(request, gpu_of("gfx942")).choices.at(0).config;
  config.a.extent = 512;  // 256 sums for each lane.
  EXPECT_GT(number_in(listing_of(gemm_source(config, request.problem), "gfx942"),
                      ".private_segment_fixed_size"),
            0);
}

TEST_F(Rocm, TheIdleKernelCompilesAndAnErrorIsReported) {
  EXPECT_THAT(listing_of(detail::idle_source(), "gfx942"), HasSubstr("heddle_idle"));
  const auto broken = [] {
    std::ignore = detail::hip::hiprtc().compile({"", "no_such_type x;"}, "gfx942");
  };
  EXPECT_THAT(broken, fails(ErrorCode::device_failure, "no_such_type"));
}

TEST_F(Rocm, TargetsThatWouldCrashTheCompilerNeverReachIt) {
  const auto compiling = [](const char* architecture) {
    return
        [=] { std::ignore = detail::hip::hiprtc().compile(detail::idle_source(), architecture); };
  };
  EXPECT_THAT(compiling("gfx9999"), fails(ErrorCode::unsupported, "is gfx9999, and Heddle needs"));
  if (detail::hip::api().version.major == 6) {
    EXPECT_THAT(compiling("gfx950"), fails(ErrorCode::unavailable, "gfx950 needs 7.0 or later"));
  }
}

// Loading the runtime has resolved every symbol.
TEST_F(Rocm, WithNoDeviceTheCpuStillWorks) {
  if (std::filesystem::exists("/dev/kfd")) GTEST_SKIP() << "this machine has an AMD GPU";
  EXPECT_THAT([] { Device::named("hip:0"); },
              fails(ErrorCode::unavailable, "HIP is installed, but sees no GPU"));
  Stream stream{Device::cpu()};
  Operands operands{plain(8, 8, 8), stream};
  EXPECT_EQ(Device::owning(operands.a.view(0).data()), Device::cpu());
  operands.multiply();
  EXPECT_EQ(check(operands).fault, "");
}

}  // namespace
}  // namespace heddle::test
