// The heddle program, as a script sees it.

#include <fmt/format.h>

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/support.hpp"

namespace heddle::test {
namespace {

using testing::HasSubstr;

nlohmann::json json_of(const Outcome& outcome) { return nlohmann::json::parse(outcome.out); }

HEDDLE_ON_EACH_DEVICE(Program);

TEST_P(Program, BenchPrintsOneObject) {
  const TemporaryFolder folder;
  std::ofstream{folder.path / "shapes.csv"}
      << "name,m,n,k,layout,beta\nfirst,100,120,200,crr\nsecond,128,128,128,,1\nempty,0,5,5\n";
  const Outcome outcome = run_heddle(fmt::format(
      "bench {}/shapes.csv --json --repeat 3 --device {}", folder.path.string(), device().name()));
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_THAT(outcome.errors, HasSubstr("[2/3] second"));

  nlohmann::json json = json_of(outcome);
  nlohmann::json& results = json["results"];
  EXPECT_EQ(json["device"], device().name());
  EXPECT_NEAR(json["geomean_speedup"],
              std::sqrt(results[0]["speedup"].get<double>() * results[1]["speedup"].get<double>()),
              1e-9);
  EXPECT_NEAR(results[0]["tflops"].get<double>() * results[0]["time_us"].get<double>(), 4.8, 1e-9);
  EXPECT_EQ(results[0]["layout"], "crr");
  EXPECT_EQ(results[1]["verified"], true);
  for (const char* key : {"count", "config", "time_us", "tflops", "gbs", "peer_us", "speedup"})
    EXPECT_TRUE(results[2].at(key).is_null());
}

// With an empty cache, the process's first GEMM is compiled inside a capture.
TEST_P(Program, GraphRunsEveryStreamOfEveryDevice) {
  const TemporaryFolder cache;
  const Outcome outcome = run_heddle(
      "graph --streams 2 --kernels 3 --devices 5 --warmup 0 --repeat 2 --trace --json --device " +
          (on_amd() && emulated() ? "hip:1" : device().name()),
      fmt::format("HEDDLE_CACHE_DIR='{}'", cache.path.string()));
  ASSERT_EQ(outcome.status, 0) << outcome.out << outcome.errors;
  nlohmann::json json = json_of(outcome);
  const std::size_t devices = json["results"].size();
  EXPECT_EQ(outcome.errors.find("--devices is 5, but") != std::string::npos, devices < 5);
  EXPECT_GE(devices, !on_gpu() ? 5 : on_amd() && emulated() ? 2 : 1);
  for (const nlohmann::json& result : json["results"]) {
    EXPECT_EQ(result["verified"], true);
    EXPECT_GT(result["eager_us"].get<double>() * result["replay_us"].get<double>(), 0);
    EXPECT_TRUE(result.at("speedup").is_null());
  }
  std::set<int> numbers;
  for (const nlohmann::json& kernel : json["trace"]) {
    EXPECT_EQ(kernel["stream"], kernel["on_device"].get<int>() / 3);
    numbers.insert(kernel["overall"].get<int>());
  }
  EXPECT_EQ(numbers.size(), 6 * devices);
}

// With one hardware queue for all streams, as tensor-parallel jobs set it.
TEST_P(Program, AnInputArrivesWhileItsGemmRuns) {
  const Outcome outcome = run_heddle(
      "gemm -m 440 -n 72 -k 136 --lda 144 --async-input --chunk 100 --pivot 2 --delay 200 --warm "
      "--warmup 0 --repeat 1 --json --device " +
          device().name(),
      "CUDA_DEVICE_MAX_CONNECTIONS=1 GPU_MAX_HW_QUEUES=1");
  ASSERT_EQ(outcome.status, 0) << outcome.out << outcome.errors;
  nlohmann::json result = json_of(outcome)["results"][0];
  EXPECT_EQ(result["chunks"], 5);
  EXPECT_EQ(result["verified"], true);
  for (const char* key : {"copy_us", "serial_us", "overlapped_us", "gemm_us", "waiting_cost"})
    EXPECT_GT(result[key], 0) << key;
}

TEST(ProgramInput, WrongCountsOfStreamsAndChunksAreNamed) {
  for (const auto& [arguments, words] : std::initializer_list<std::pair<std::string, std::string>>{
           {"graph --streams 0", "--streams"},
           {"graph --streams 1025", "--streams"},
           {"graph --kernels -3", "--kernels"},
           {"graph --devices 0", "--devices"},
           {"graph --device cuda:99", "there is no device cuda:99"},
           {"graph --device cpu --devices 9 --streams 1000", "devices times streams is 9000"},
           {"graph --device cpu --streams 1000 --kernels 2000", "times kernels is 2000000"},
           {"gemm -m 8 -n 8 -k 8 --chunk 4", "requires --async-input"},
           {"gemm -m 8 -n 8 -k 8 --async-input --chunk 4 --pivot 2", "--pivot is 2"},
           {"gemm -m 8 -n 8 -k 8 --async-input --layout crr", "a row-major A"}}) {
    const Outcome outcome = run_heddle(arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(outcome.errors, HasSubstr(words));
  }
}

TEST_P(Program, BenchAddsUpTheCallsOfItsLogs) {
  const TemporaryFolder folder;
  const std::string log = folder.path / "calls.log";
  const std::string broadcast =
      "rocblas-bench -f gemm_strided_batched -m 40 -n 24 -k 16 --stride_a 0 --batch_count 2\n";
  std::ofstream{log} << broadcast << "GemmAndBiasTunableOp_Half_TN,tn_8_8_8\n"
                     << "GemmTunableOp_Half_TN,tn_2000000_2000000_8\n"
                     << "GemmTunableOp_float_TN,tn_32_16_64\n"
                     << broadcast;
  const Outcome outcome = run_heddle(
      fmt::format("bench {0} {0} --json --warm --repeat 2 --batch-invariant --device {1}", log,
                  device().name()));
  ASSERT_EQ(outcome.status, 0) << outcome.errors;

  nlohmann::json json = json_of(outcome);
  nlohmann::json& results = json["results"];
  const auto total = [&](const char* key) {
    return 4 * results[0][key].get<double>() + 2 * results[1][key].get<double>() +
           2 * results[3][key].get<double>();
  };
  EXPECT_EQ(results[0]["verified"], true);
  EXPECT_EQ(results[0]["stride_b"], 0);
  EXPECT_EQ(results[1]["epilogue"], "bias");
  EXPECT_EQ(results[1]["verified"], true);
  EXPECT_GT(results[1]["epilogue_cost"], 0);
  EXPECT_EQ(results[0]["peer_form"], "plain");
  EXPECT_THAT(results[1]["peer_form"].get<std::string>(), testing::AnyOf("fused", "pass"));
  EXPECT_THAT(results[2]["skipped"], HasSubstr("do not fit in memory"));
  EXPECT_EQ(json["calls"], 10);
  EXPECT_EQ(json["skipped_calls"], 2);
  EXPECT_NEAR(json["total_us"], total("time_us"), 1e-6);
  EXPECT_NEAR(json["saved_us"], total("peer_us") - total("time_us"), 1e-6);
}

TEST_P(Program, GemmRunsAListedConfiguration) {
  const std::string problem =
      "gemm -m 130 -n 72 -k 100 --batch 2 --input F16 --output f32 --lda 104 --ldd 75 --device " +
      device().name();
  const std::string config =
      json_of(run_heddle(problem + " --list --json"))["results"].back()["config"];
  const Outcome outcome = run_heddle(problem + " --warm --isolated --repeat 2 --config " + config);
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr(" ok\n"), HasSubstr("Config: " + config)));
}

TEST_P(Program, GemmVerifiesGroupsOfScaledWeights) {
  for (const std::string of : {"rows", "k"}) {
    const Outcome outcome = run_heddle(fmt::format(
        "gemm -m 130 -n 72 -k 96 --groups 5 --groups-of {} --input-b e4m3 --epilogue scale_row "
        "--warm --warmup 0 --repeat 1 --device {}",
        of, device().name()));
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
    EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr("bf16*e4m3"), HasSubstr(" 5 of " + of),
                                            HasSubstr(" ok\n")));
  }
}

TEST_F(OnCpu, CheckRunsTheCasesThatItIsGiven) {
  const Outcome outcome = run_heddle("check --device cpu --seed 3 --first 498 --cases 5 --json");
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_EQ(json_of(outcome)["cases"], 5);
  EXPECT_TRUE(json_of(outcome)["failures"].empty());
  EXPECT_THAT(run_heddle("check --cases 0").errors, HasSubstr("--cases is 0"));
}

TEST_P(Program, BadInputExitsWithTwo) {
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"gemm -m 8 -n 8", "-k is required"},
           {"gemm -m 8 -n 8 -k eight", "k is 'eight'"},
           {"gemm -m 8 -n 8 -k 8 --input f17", "not one of f16, bf16"},
           {"gemm -m 8 -n 8 -k 8 --layout rc", "layout is 'rc'"},
           {"gemm -m 8 -n 8 -k 8 --epilogue magic", "epilogue is 'magic'"},
           {"gemm -m 8 -n 8 -k 8 --lda 7", "lda: the leading dimension is 7"},
           {"gemm -m 8 -n 8 -k 8 --ldd 9223372036854775807", "more than any memory"},
           {"gemm -m 8 -n 8 -k 8 --config tile=3x3x3", "config: "},
           {"gemm -m 8 -n 8 -k 8 --input f32 --epilogue scale_block", "scale_a varies along k"},
           {"gemm -m 8 -n 8 -k 8 --groups 2 --batch 2", "with groups it must be 1"},
           {"gemm -m 8 -n 8 -k 8 --split-k 0", "--split-k is 0"},
           {"gemm -m 8 -n 8 -k 8 --split-k 2 --config split=3",
            "--split-k is 2, but the config has split=3"},
           {"gemm -m 8 -n 8 -k 8 --max-sms -1", "--max-sms is '-1'"},
           {"gemm -m 8 -n 8 -k 8 --max-sms 2 --config grid=4 --list", "max_sms is 2"},
           {"gemm -m 8 -n 8 -k 8 --repeat 0", "--repeat"},
           {"gemm -m 8 -n 8 -k 8 --fast", "--fast"},
           {"gemm -m 2000000 -n 2000000 -k 8", "do not fit in memory"},
           {"bench no-such-file.csv", "No such file"}}) {
    const Outcome outcome = run_heddle(arguments + " --device " + device().name());
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_EQ(outcome.out, "") << arguments;
    EXPECT_THAT(outcome.errors, HasSubstr(cause));
  }
}

TEST(Commands, DevicesSaysWhyABackEndIsMissing) {
  const Outcome outcome = run_heddle("devices", "CUDA_VISIBLE_DEVICES= HIP_VISIBLE_DEVICES=-1");
  EXPECT_THAT(outcome.out,
              testing::AllOf(testing::StartsWith("cpu "), HasSubstr("cuda    missing: "),
                             HasSubstr("hip     missing: ")));
  EXPECT_EQ(json_of(run_heddle("devices --json"))["devices"].size(), Device::all().size());
}

TEST(Commands, ResultsThatCannotBeWrittenAreAFailure) {
  EXPECT_EQ(run_heddle("devices >/dev/full").status, 1);
}

TEST(Commands, RowsThatCannotRunAreListed) {
  for (const auto& [flag, status] : {std::pair{"--dry-run", 0}, {"--device cpu", 2}}) {
    const Outcome outcome =
        run_heddle(fmt::format("bench /dev/stdin {}", flag),
                   R"(printf 'm,n,k,input,output\n8,8,8,f32,bf16\n8,8,8,fp4,bf16' |)");
    EXPECT_EQ(outcome.status, status);
    EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr("D is bf16"), HasSubstr("the input e2m1")));
  }
}

TEST(Commands, AFileCannotCommandTheTerminal) {
  for (const char* file :
       {R"(m,n,k\n1,2,\033[2J)", R"(hipblaslt-bench -m 1 -n 1 -k 1 -r \033[2J)"}) {
    const Outcome outcome =
        run_heddle("bench /dev/stdin --device cpu", fmt::format("printf '{}' |", file));
    EXPECT_THAT(outcome.out + outcome.errors,
                testing::AllOf(HasSubstr("?[2"), testing::Not(HasSubstr("\033"))));
  }
}

TEST(Commands, ADryRunListsTheProblems) {
  EXPECT_THAT(run_heddle("bench --dry-run --device cpu").out, HasSubstr("gpt2_fc_fwd"));
  nlohmann::json json = json_of(
      run_heddle(fmt::format("bench --dry-run --json '{}/bench/shapes/dense.csv'", HEDDLE_ROOT)));
  EXPECT_EQ(json["results"].size(), 24);
  EXPECT_TRUE(json["results"][0].at("verified").is_null());
}

TEST_F(OnGpu, AColdCallCompilesOneKernelAndTheNextProcessNone) {
  const TemporaryFolder cache;
  const auto log = [&] {
    return run_heddle("gemm -m 64 -n 64 -k 64 --repeat 1 --device " + device().name(),
                      "HEDDLE_LOG=1 HEDDLE_CACHE_DIR=" + cache.path.string())
        .errors;
  };
  EXPECT_THAT(log(), HasSubstr("compiled heddle_"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator{cache.path}, {}), 1);
  EXPECT_THAT(log(),
              testing::AllOf(HasSubstr("from the cache"), testing::Not(HasSubstr("compiled"))));
}

}  // namespace
}  // namespace heddle::test
