#include "harness/call_log.hpp"

#include <fmt/format.h>

#include "harness/shape_file.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

using harness::Row;
using testing::ElementsAre;
using testing::HasSubstr;

std::string summary(const Row& row) {
  std::string text = fmt::format("{} x {} {} {}>{}", row.count.value_or(0), row.title(), row.layout,
                                 row.input_name(), row.output_name());
  if (row.batch != 1) text += fmt::format(" batch={}", row.batch);
  for (const auto& [name, value] : {std::pair{"lda", row.lda},
                                    {"ldb", row.ldb},
                                    {"ldd", row.ldd},
                                    {"stride_a", row.stride_a},
                                    {"stride_b", row.stride_b},
                                    {"stride_d", row.stride_d}}) {
    if (value) text += fmt::format(" {}={}", name, *value);
  }
  if (row.beta != 0) text += " beta";
  if (row.epilogue_name() != "none") text += " " + row.epilogue_name();
  return text;
}

std::vector<std::string> calls_in(const std::string& log) {
  std::vector<std::string> calls;
  for (const Row& row : harness::parse_shapes(log, "log").rows) calls.push_back(summary(row));
  return calls;
}

std::string call_in(const std::string& line) { return calls_in(line + "\n").at(0); }

/// By default y = x W^T, for 96 tokens, 3072 outputs and 1024 inputs.
struct Trace {
  std::string a = "type=R_16BF rows=1024 cols=3072 ld=1024";
  std::string b = "type=R_16BF rows=1024 cols=96 ld=1024";
  std::string d = "type=R_16BF rows=3072 cols=96 ld=3072";
  std::string compute = "computeType=COMPUTE_32F scaleType=R_32F transa=OP_T";
  std::string beta = "0";
  std::string prefix = "[cublasLt][4242][Trace][cublasLtMatmul]";
  int address = 0x7f10;

  [[nodiscard]] std::string line() const {
    return fmt::format(
        "[2026-01-05 10:00:00]{0} A=0X{1:X} Adesc=[{2}] B=0X7F20 Bdesc=[{3}] C=0X7F30 Cdesc=[{4}] "
        "D=0X7F30 Ddesc=[{4}] computeDesc=[{5}] algo=[algoId=21] workSpace=0X0 "
        "workSpaceSizeInBytes=0 beta={6} outOfPlace=0 stream=0X0\n",
        prefix, address, a, b, d, compute, beta);
  }
};

const std::string kHipblaslt =
    "hipblaslt-bench --api_method c -m 3072 -n 96 -k 1024 --lda 1024 --ldb 1024 --ldc 3072 --ldd "
    "3072  --stride_a 0 --stride_b 0 --stride_c 0 --stride_d 0  --alpha 1.000000 --beta 0.000000 "
    "--transA T --transB N --batch_count 1  --a_type bf16_r --b_type bf16_r --c_type bf16_r "
    "--d_type bf16_r --scale_type f32_r --bias_type f32_r   --compute_type f32_r";
const std::string kRocblas =
    "./rocblas-bench -f gemm_ex --transposeA T --transposeB N -m 3072 -n 96 -k 1024 --alpha -1 "
    "--a_type bf16_r --lda 1024 --b_type bf16_r --ldb 1024 --beta 0 --c_type bf16_r --ldc 3072 "
    "--d_type bf16_r --ldd 3072 --compute_type f32_r --algo 0 --solution_index 0 --flags 0";
const std::string kTunableOp = "GemmTunableOp_BFloat16_TN,tn_3072_96_1024_ld_1024_1024_3072";

TEST(Logs, EveryFormatGivesALinearLayerTheSameRow) {
  const Trace hip{.compute =
                      "computeType=COMPUTE_32F transA=OP_T transB=OP_N "
                      "epilogue=EPILOGUE_DEFAULT biasPointer=0x0 aScalePointer=0x0",
                  .prefix = "[HIPBLASLT][7][Trace][rocblaslt_matmul]"};
  EXPECT_THAT(calls_in(Trace{}.line() + Trace{.address = 0xabc00}.line() + hip.line() +
                       "[rank 3] " + kHipblaslt + "\r\n" + kRocblas + "\n" + kTunableOp +
                       ",Default,0.0123\n\"GemmTunableOp_BFloat16_TN\";\"tn_3072_96_1024\"\n"),
              ElementsAre("7 x 96x3072x1024 rcr bf16>bf16"));
}

TEST(Logs, OtherLinesAreIgnored) {
  const std::string others =
      "Validator,PT_VERSION,2.9.0\nm,n,k\nloss 3.25\n\n# rocblas-bench -f gemm -m 1 -n 1 -k 1\n"
      "rocblas_gemm_ex,T,N,3072,96,1024\n./rocblas-bench -f gemv -r f32_r -m 8 -n 8\n"
      "finding fastest for GemmTunableOp_float_NT(nt_8_8_8)\nrun hipblaslt-bench later\n" +
      Trace{.prefix = "[cublasLt][1][Api][cublasLtMatmul]"}.line() +
      Trace{.prefix = "[cublasLt][1][Trace][cublasLtMatmulAlgoGetHeuristic]"}.line();
  EXPECT_THAT(calls_in(others + Trace{}.line() + others),
              ElementsAre("1 x 96x3072x1024 rcr bf16>bf16"));
}

TEST(Logs, ABenchLineMayBeContinued) {
  const std::string whole = call_in("hipblaslt-bench -m 32 -n 96 -k 64 --transA T -r bf16_r");
  for (const std::string end : {"\n", "\r\n"}) {
    EXPECT_THAT(calls_in(fmt::format("hipblaslt-bench --version{0}hipblaslt-bench \\{0}"
                                     "-m 32 -n 96 -k 64 \\{0}  --transA T -r bf16_r{0}",
                                     end)),
                ElementsAre(whole));
  }
}

TEST(Logs, TransposesAndLeadingDimensionsFollowTheirOperands) {
  const auto call = [](const char* flags) {
    return call_in(fmt::format("rocblas-bench -f gemm -r h -m 5 -n 6 -k 7 --ldc 30 {}", flags));
  };
  EXPECT_EQ(call("--lda 10 --ldb 20"), "1 x 6x5x7 rrr f16>f16 lda=20 ldb=10 ldd=30");
  EXPECT_EQ(call("--transposeB T --lda 5 --ldb 6"), "1 x 6x5x7 crr f16>f16 ldd=30");
  EXPECT_EQ(call("--transposeA C --transposeB T --lda 7 --ldb --beta 0.5"),
            "1 x 6x5x7 ccr f16>f16 ldd=30 beta");

  const Trace by_rows{.a = "type=R_32F rows=5 cols=7 ld=8 order=ORDER_ROW",
                      .b = "type=R_32F rows=6 cols=7 ld=7 order=ORDER_ROW",
                      .d = "type=R_32F rows=5 cols=6 ld=6 order=ORDER_ROW",
                      .compute = "computeType=COMPUTE_32F_FAST_TF32 transb=OP_T",
                      .beta = "1"};
  EXPECT_EQ(call_in(by_rows.line()), "1 x 5x6x7 rcr tf32>f32 lda=8 beta");
}

TEST(Logs, BatchesKeepTheirStrides) {
  const Trace shared_weight{.a = "type=R_16F rows=5 cols=7 ld=5 batchCount=4",
                            .b = "type=R_16F rows=7 cols=6 ld=28 batchCount=4 stridedBatchOffset=7",
                            .d = "type=R_32F rows=5 cols=6 ld=5 batchCount=4 stridedBatchOffset=30",
                            .compute = "computeType=COMPUTE_32F"};
  EXPECT_EQ(call_in(shared_weight.line()),
            "1 x 6x5x7 rrr f16>f32 batch=4 lda=28 stride_a=7 stride_b=0");
  EXPECT_EQ(call_in("rocblas-bench -f gemm_strided_batched -r d -m 5 -n 6 -k 7 --stride_a 35 "
                    "--stride_b 0 --stride_c 32 --batch 3"),
            "1 x 6x5x7 rrr f64>f64 batch=3 stride_a=0 stride_d=32");
  EXPECT_EQ(call_in("hipblaslt-bench -m 5 -n 6 -k 7 --stride_a 0 --stride_d 0 --batch_count 2 -r "
                    "f32_r --compute_type xf32_r"),
            "1 x 6x5x7 rrr tf32>f32 batch=2");
  EXPECT_EQ(call_in("GemmStridedBatchedTunableOp_tf32_NN,nn_64_96_128_B_8_ld_64_128_64"),
            "1 x 96x64x128 rrr tf32>f32 batch=8");
}

TEST(Logs, EpiloguesAndWhatThisVersionLacksAreKept) {
  for (const auto& [logged, name] :
       {std::pair{"DGELU_BGRAD", "dgelu_dbias"}, {"BGRADB", "dbias_a"}}) {
    EXPECT_THAT(call_in(Trace{.compute = Trace{}.compute + " epilogue=EPILOGUE_" + logged}.line()),
                testing::EndsWith(name));
  }
  EXPECT_THAT(call_in(kHipblaslt + " --bias_vector --activation_type gelu --use_e --gradient"),
              testing::EndsWith("dgelu_dbias"));
  EXPECT_EQ(call_in(kHipblaslt + " --bias_vector --activation_type gelu"),
            "1 x 96x3072x1024 rcr bf16>bf16 bias_gelu");
  EXPECT_THAT(call_in(kHipblaslt + " --bias_vector --activation_type swish"),
              testing::EndsWith(" bias_silu"));
  EXPECT_EQ(call_in(Trace{.compute = Trace{}.compute + " epilogue=EPILOGUE_GELU_AUX_BIAS"}.line()),
            "1 x 96x3072x1024 rcr bf16>bf16 bias_gelu_aux");
  EXPECT_EQ(call_in("ScaledGemmTunableOp_Float8_e4m3fn_Float8_e5m2_BFloat16_TN,tn_3072_96_1024_ld_"
                    "1024_1024_3072_rw_1_bias_None,Default,0.0094"),
            "1 x 96x3072x1024 rcr e5m2>bf16 scale_row");
  const Row complex =
      harness::parse_shapes("rocblas-bench -f gemm -r f32_c -m 1 -n 1 -k 1", "log").rows.at(0);
  EXPECT_THAT([&] { std::ignore = complex.to_case(); },
              fails(ErrorCode::unsupported, "lacks the input complex64"));
}

TEST(Logs, TwoRecordsOfOneTrainingStepAgree) {
  const auto read = [](const char* name) {
    return harness::read_shapes(fmt::format("{}/tests/logs/{}", HEDDLE_ROOT, name)).rows;
  };
  std::vector<Row> traced = read("cublaslt-gpt2-train.log");
  EXPECT_EQ(summary(traced.at(0)), "2 x 8192x2304x768 rrr bf16>bf16 bias");
  std::int64_t calls = 0;
  for (Row& row : traced) calls += std::exchange(row.count, 1).value_or(0);
  EXPECT_EQ(calls, 27);
  EXPECT_THAT(traced, testing::UnorderedElementsAreArray(read("tunableop-gpt2-train.csv")));
}

TEST(Logs, AMalformedCallNamesItsLine) {
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {Trace{}.line().substr(0, 200), "computeDesc is missing or cut short"},
           {Trace{}.line().substr(0, 200) + Trace{}.line(), "it runs into another line"},
           {Trace{.a = "type=R_16BF rows=1k cols=3072 ld=1024"}.line(), "rows is '1k'"},
           {Trace{.b = "type=R_16BF rows=1024 ld=1024"}.line(), "cols is missing"},
           {Trace{.compute = "computeType=COMPUTE_32F"}.line(), "A is 1024 x 3072 and B is"},
           {Trace{.beta = "x"}.line(), "beta is 'x'"},
           {"rocblas-bench -f gemm -m 8 -n 8", "-k is missing"},
           {"hipblaslt-bench -m -8 -n 8 -k 8", "-m is '-8'"},
           {"hipblaslt-bench -m 8 -n 8 -k 8 --transA X", "--transA is 'X'"},
           {"hipblaslt-bench -m 8 -n 8 -k 8 --lda 7", "A: the leading dimension is 7"},
           {"GemmTunableOp_Half_TN", "the second field is missing"},
           {"GemmTunableOp_Half_TN,Default", "the second field starts with 'Default'"},
           {"GemmTunableOp_Half_TN,tn_8_8", "k is missing"},
           {"GemmTunableOp_Half_TN,tn_8_8_8_9", "'9' is not a parameter"},
           {kRocblas + std::string(100'000, ' '), "its call is longer than"}}) {
    const std::string log = fmt::format("start\n{}\n{}\n{}\n", kRocblas, line, kRocblas);
    EXPECT_THAT([&] { calls_in(log); }, refuses("log, line 3: " + cause));
  }
}

TEST(Logs, ALastCallThatIsCutShortIsNeverAnotherProblem) {
  for (const std::string& line : {Trace{}.line(), kHipblaslt + "\n", kTunableOp + "\n"}) {
    for (std::size_t length = 0; length < line.size(); ++length) {
      const auto [rows, notices, interactions] =
          harness::parse_shapes(line + line.substr(0, length), "log");
      ASSERT_EQ(rows.size(), 1) << line.substr(0, length);
    }
  }
  const std::string cut = Trace{}.line().substr(0, 200);
  EXPECT_THAT(harness::parse_shapes(kRocblas + "\n" + cut, "log").notices,
              ElementsAre(HasSubstr("log, line 2: ignoring the last call")));
  EXPECT_THAT([&] { calls_in(cut); }, refuses("log, line 1: "));
  EXPECT_THAT(calls_in(kRocblas + "\n" + kTunableOp), ElementsAre(HasSubstr("2 x ")));
}

TEST(Logs, AreReadInPiecesOfAnySize) {
  const std::string log = Trace{}.line() + std::string(70'000, 'x') + kRocblas + "\n 1%\r 2%\r" +
                          kTunableOp + "\r\n" + std::string(70'000, '\0') + "\n" + kHipblaslt;
  for (const std::size_t size : {1, 7, 4096, 50'000}) {
    harness::CallLog reader{"log"};
    for (std::size_t at = 0; at < log.size(); at += size)
      reader.read(std::string_view{log}.substr(at, size));
    std::ignore = reader.finish();
    EXPECT_EQ(reader.rows().at(0).count, 4) << size;
  }
}

TEST(Logs, MayBeLargerThanATable) {
  const Outcome outcome =
      run_heddle("bench --dry-run /dev/stdin", fmt::format("yes '{}' | head -n 70000 |", kRocblas));
  EXPECT_THAT(outcome.out, HasSubstr("Calls: 70000\n")) << outcome.errors;
}

}  // namespace
}  // namespace heddle::test
