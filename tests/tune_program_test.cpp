// heddle tune and heddle precompile, as a script sees them.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "gpu/cuda/cuda.hpp"
#include "harness/absent_gpu.hpp"
#include "runtime/registry.hpp"
#include "runtime/tuning_store.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

/// A shape file, and an empty cache beside it.
struct Workshop {
  explicit Workshop(const char* shapes) { std::ofstream{folder.path / "shapes.csv"} << shapes; }

  [[nodiscard]] Outcome run(const std::string& command, const std::string& flags) const {
    return run_heddle(fmt::format("{} {}/shapes.csv {}", command, folder.path.string(), flags),
                      "HEDDLE_LOG=1 HEDDLE_CACHE_DIR=" + cache.string());
  }
  [[nodiscard]] nlohmann::json json(const std::string& command, const std::string& flags) const {
    const Outcome outcome = run(command, flags + " --json");
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
    return nlohmann::json::parse(outcome.out);
  }

  TemporaryFolder folder;
  fs::path cache = folder.path / "cache";
};

HEDDLE_ON_EACH_DEVICE(Tune);

TEST_P(Tune, KeepsRowsBatchInvariant) {
  const Workshop shop{"m,n,k\n1,8,2000\n"};
  const std::string flags = "--warm --repeat 1 --batch-invariant --device " + device().name();
  const nlohmann::json row = shop.json("tune", flags + " --split-k 2 --candidates 1")["results"][0];
  EXPECT_THAT(row["config"].get<std::string>(), HasSubstr("split=1,"));
  EXPECT_THAT(shop.run("tune", flags + " --split-k 2").errors, Not(HasSubstr("split=2")));
}

TEST_P(Tune, StoresWhatALaterRunUses) {
  const Workshop shop{"name,m,n,k,input,count\nkept,40,48,64,,5\nnewer,8,8,8,fp4,2\n"};
  const std::string flags = "--repeat 2 --warmup 0 --device " + device().name();
  nlohmann::json tuned = shop.json("tune", flags + " --candidates 2");
  nlohmann::json& row = tuned["results"][0];
  EXPECT_EQ(row["verified"], true);
  EXPECT_EQ(row["tuned"], true);
  EXPECT_GE(row["gain"], 1);
  EXPECT_DOUBLE_EQ(tuned["geomean_gain"], row["gain"]);
  EXPECT_DOUBLE_EQ(tuned["total_untuned_us"], 5 * row["untuned_us"].get<double>());
  EXPECT_EQ(tuned["results"][1]["skipped"], "this version lacks the input e2m1");

  nlohmann::json later = shop.json("bench", flags)["results"][0];
  EXPECT_EQ(later["tuned"], true);
  EXPECT_EQ(later["config"], row["config"]);
  EXPECT_EQ(later["untuned_config"], row["untuned_config"]);
  EXPECT_THAT(shop.run("bench", flags).out, testing::ContainsRegex("Tuned, in .*: kept\n"));
  EXPECT_EQ(shop.json("bench", flags + " --max-sms 1")["results"][0]["tuned"], false);
}

TEST(Tuner, RacesNothingIfTheStoreCannotBeWritten) {
  const Workshop shop{"m,n,k\n8,8,8\n"};
  std::ofstream{shop.cache} << "a file is in the way";
  const Outcome outcome = shop.run("tune", "--device cpu");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.errors, testing::StartsWith("heddle: the tuning store in "));
}

TEST_F(OnGpu, WhatIsPrecompiledIsNotCompiledAgain) {
  const Workshop shop{"m,n,k\n40,48,64\n40,48,64\n"};
  const detail::Target& target = detail::processor_of(device()).target();
  const std::string gpu = fmt::format("--arch {} --sms {}", target.architecture, target.processors);
  const auto expect_no_compilation = [&](const char* plan) {
    const Outcome outcome = shop.run("bench", "--repeat 1 --warmup 0 --device " + device().name());
    EXPECT_THAT(outcome.errors, testing::AllOf(HasSubstr("from the cache"), HasSubstr(plan),
                                               Not(HasSubstr("compiled"))));
  };
  EXPECT_EQ(shop.json("precompile", gpu)["kernels"].size(), 1);
  expect_no_compilation("bytes of scratch\n");

  // A winner with a kernel of its own.
  const Case problem = plain(40, 48, 64);
  const Config winner =
      candidates_for(problem, device(), {.config = Config{"kernel=portable"}}).at(1);
  expect_in_child([&] {
    setenv("HEDDLE_CACHE_DIR", shop.cache.c_str(), 1);
    EXPECT_TRUE(detail::TuningStore{target}.keep(harness::request_for(problem), winner));
  });
  nlohmann::json kernels = shop.json("precompile", gpu)["kernels"];
  ASSERT_EQ(kernels.size(), 2);
  EXPECT_NE(kernels[0]["compiled"], kernels[1]["compiled"]);
  expect_no_compilation(", tuned\n");
}

TEST(Precompile, BuildsForAnAbsentGpuAndLoadsNoDriver) {
  skip_without([] { detail::cuda::nvrtc(); });
  if (IsSkipped()) return;
  const Workshop shop{"m,n,k,input,weights\n64,64,64,,packed\n64,64,64,fp4,\n"};
  const Outcome outcome =
      run_heddle(fmt::format("precompile {}/shapes.csv --arch SM_90", shop.folder.path.string()),
                 "LD_DEBUG=libs HEDDLE_CACHE_DIR=" + shop.cache.string());
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out,
              testing::AllOf(HasSubstr("compiled\n"), HasSubstr("heddle_pack"),
                             HasSubstr("the input e2m1"), HasSubstr("sm_90a with 132 SMs")));
  EXPECT_THAT(outcome.errors, testing::AllOf(HasSubstr("libnvrtc"), Not(HasSubstr("libcuda.so"))));

  fs::remove_all(shop.cache);
  std::ofstream{shop.cache} << "a file is in the way";
  EXPECT_THAT(shop.run("precompile", "--arch sm_90a").errors, HasSubstr("cannot be written"));
}

TEST(Precompile, RefusesBadInputBeforeItWrites) {
  const Workshop shop{"m,n,k\n8,8,8\n"};
  for (const auto& [flags, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "--arch is required"},
           {"--arch sm_75", "'sm_75', which is not one of sm_80"},
           {"--arch sm_80 --sms 0", "--sms is 0"},
           {"--arch sm_80 --config kernel=hopper", "no row can run"}}) {
    const Outcome outcome = shop.run("precompile", flags);
    EXPECT_EQ(outcome.status, 2) << flags;
    EXPECT_THAT(outcome.errors, HasSubstr(cause));
  }
  EXPECT_FALSE(fs::exists(shop.cache));
}

}  // namespace
}  // namespace heddle::test
