// The heddle program on dot interactions, as a script sees it.

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "gpu/cuda/cuda.hpp"
#include "harness/shape_file.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

using testing::HasSubstr;

const std::string kDlrmSuite = HEDDLE_ROOT "/bench/shapes/dlrm.csv";

HEDDLE_ON_EACH_DEVICE(DlrmProgram);

TEST_P(DlrmProgram, TimesAndVerifiesEachDirection) {
  const Outcome outcome = run_heddle(
      "dlrm --batch 3 --features 27 --dim 128 --type FP16 --json --warm --repeat 1 --device " +
      device().name());
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  const nlohmann::json result = nlohmann::json::parse(outcome.out)["results"].at(0);
  const auto number = [&](const char* key) { return result.at(key).get<double>(); };
  EXPECT_EQ(result["verified"], true);
  EXPECT_NEAR(number("forward_gbs") * number("forward_time_us"), 3 * 2 * (3456 + 479) / 1e3, 1e-9);
  EXPECT_NEAR(number("backward_floor_us") / number("forward_floor_us"),
              (2 * 3456 + 479 + 128) / (3456 + 479.0), 1e-9);
  EXPECT_NEAR(number("time_us"), number("forward_time_us") + number("backward_time_us"), 1e-9);
  EXPECT_EQ(result.at("speedup").is_null(), on_gpu());
}

TEST(DlrmFiles, AreBenchedRowByRow) {
  const TemporaryFolder folder;
  std::ofstream{folder.path / "f.csv"}
      << "name,batch,features,dim,type,order\nsmall,2,5,8,bf16,upper\n"
         "none,0,5,8\nhuge,2000000000,4096,4096\n";
  const Outcome outcome = run_heddle(
      fmt::format("bench {}/f.csv --device cpu --warm --repeat 1", folder.path.string()));
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_THAT(outcome.out, testing::ContainsRegex("small +bf16 +2 +5 +8 +18 +backward .* ok"));
  EXPECT_THAT(outcome.out, HasSubstr("huge cannot run"));
  EXPECT_THAT(run_heddle("bench --dry-run " + kDlrmSuite).out,
              testing::ContainsRegex("wide +f16 +4096 +128 +128 +8256"));
}

TEST(DlrmFiles, ArePrecompiledRowByRow) {
  skip_without(detail::cuda::nvrtc);
  if (IsSkipped()) return;
  const TemporaryFolder folder;
  std::ofstream{folder.path / "f.csv"}
      << "name,batch,features,dim\nsmall,2,5,8\nhuge,2000000000,4096,2000000000\n";
  const Outcome outcome =
      run_heddle(fmt::format("precompile {}/f.csv --arch sm_90a --json", folder.path.string()));
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  const nlohmann::json json = nlohmann::json::parse(outcome.out);
  EXPECT_EQ(json["kernels"].size(), 2);
  EXPECT_THAT(json["results"].at(1)["skipped"].get<std::string>(),
              HasSubstr("more than any memory"));
}

TEST(DlrmFiles, AreReadAsPeopleSaveThem) {
  for (const char* file :
       {"batch,features,dim,type,diagonal\n8,27,16,bf16,1",
        "My model\r\n\r\nDim;Features;Batch;Type;Diagonal\r\n16;27;8;BFloat16;TRUE\r\n;;;;\r\n",
        "batch features dim type diagonal\n8 27 16 torch.bfloat16 yes\n"}) {
    const auto rows = harness::parse_shapes(file, "file").interactions;
    ASSERT_EQ(rows.size(), 1) << file;
    EXPECT_EQ(rows[0].title(), "8x27x16");
    EXPECT_EQ(rows[0].type, Type::bf16);
    EXPECT_TRUE(rows[0].options.diagonal);
  }
  EXPECT_EQ(harness::parse_shapes("Batch,Features,Dim,Pad To\n1,2,3,8", "file")
                .interactions.at(0)
                .options.pad_to,
            8);
  EXPECT_THAT([] { harness::parse_shapes("batch,features,dim\n8,5000,16", "file"); },
              refuses("file, line 2: there are 5000 features"));
  EXPECT_THAT([] { harness::parse_shapes("m,n,k\n1,1,1\nbatch,features,dim\n8,5,16", "file"); },
              refuses("line 4: a file has GEMMs or dot interactions"));
}

TEST(DlrmFiles, BadInputIsNamed) {
  for (const auto& [arguments, words] : std::vector<std::pair<std::string, std::string>>{
           {"dlrm --features 0", "there are 0 features"},
           {"dlrm --batch -1", "batch is '-1'"},
           {"dlrm --type i8", "type is 'i8', which is not one of: f16 bf16 f32 tf32"},
           {"dlrm --order sideways", "order is 'sideways'"},
           {"dlrm --pad-to 0", "pad_to is 0"},
           {"tune " + kDlrmSuite, "nothing to tune"},
           {"bench --max-sms 4 " + kDlrmSuite, "are for GEMMs"},
           {"bench " HEDDLE_ROOT "/bench/shapes/cpu.csv " + kDlrmSuite, "it has both"}}) {
    const Outcome outcome = run_heddle(arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(outcome.errors, HasSubstr(words));
    EXPECT_EQ(outcome.out, "");
  }
}

}  // namespace
}  // namespace heddle::test
