// The peer of a row that has an epilogue.

#include <nlohmann/json.hpp>

#include "harness/pass.hpp"
#include "runtime/registry.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

using harness::Row;
using testing::HasSubstr;

HEDDLE_ON_EACH_DEVICE(FusedPeer);

Row row_with(const char* epilogue) {
  return {.m = 8, .n = 32, .k = 64, .input = Type::f32, .epilogue = epilogue};
}

TEST(Pass, MovesWhatTheEpilogueNeedsAndNoMore) {
  constexpr int kD = 8 * 32;
  for (const auto& [name, moved, touched] : {std::tuple{"relu", 2 * kD, kD},
                                             {"bias_gelu", 2 * kD + 32, kD + 32},
                                             {"bias_gelu_aux", 3 * kD + 32, 2 * kD + 32},
                                             {"bias_residual", 3 * kD + 32, 2 * kD + 32},
                                             {"dgelu_dbias", 3 * kD + 32, 2 * kD + 32},
                                             {"accumulate", 3 * kD, 2 * kD},
                                             {"swiglu", kD + kD / 2, kD},
                                             {"dbias_a", 8 * 64 + 8, 8 * 64 + 8}}) {
    Row row = row_with(name);
    row.lda = row.ldd = 100;
    EXPECT_THAT(traffic_of_pass(row), testing::FieldsAre(4 * moved, 4 * touched)) << name;
  }
  Row shared = row_with("dbias_a");
  shared.batch = 3;
  shared.stride_a = 0;
  EXPECT_EQ(traffic_of_pass(shared).moved, 4 * (8 * 64 + 8));
}

TEST_F(OnGpu, APeersCopyStartsOnWhatThePassReadsAndRotates) {
  const auto floats_at = [&](const View& view, int64_t count) {
    std::vector<float> floats(count);
    stream().synchronize();
    detail::processor_of(device()).copy(floats.data(), view.data(), 4 * count);
    return floats;
  };
  const GemmOptions vendor{.provider = Provider::vendor};
  for (const char* name : {"swiglu", "dbias_a"}) {
    const Row row = row_with(name);
    const int64_t count = traffic_of_pass(row).moved / 2 / 4;
    Operands operands{row.to_case(), stream(), 3};
    Operands plain{row.without_epilogue().to_case(), stream(), 3};
    harness::GemmAndPass pass{row, operands, 3};
    for (int set = 0; set < 3; ++set) {
      plain.multiply(vendor, set);
      pass.run(vendor, set);
      const View read = row.epilogue == "swiglu" ? plain.d.view(set) : plain.a.view(set);
      EXPECT_EQ(floats_at(pass.product(set), 8 * 32), floats_at(plain.d.view(set), 8 * 32)) << name;
      EXPECT_EQ(floats_at(pass.product((set + 1) % 3), count), floats_at(read, count)) << name;
    }
  }
}

TEST_P(FusedPeer, TheResultsNameTheForm) {
  const auto bench = [&](const std::string& flags) {
    const Outcome outcome = run_heddle(
        "bench /dev/stdin --warm --warmup 0 --repeat 1 --device " + device().name() + flags,
        R"(printf 'm,n,k,epilogue\n16,32,16,swiglu\n16,32,16,accumulate\n' |)");
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
    return outcome.out;
  };
  EXPECT_THAT(bench(""), testing::AllOf(HasSubstr("peer form"), HasSubstr(" pass "),
                                        HasSubstr("No fused peer: such an epilogue")));
  const nlohmann::json results = nlohmann::json::parse(bench(" --json"))["results"];
  EXPECT_EQ(results.at(0)["peer_form"], "pass");
  for (const nlohmann::json& result : results) {
    for (const char* key : {"peer_us", "peer_first_us", "control", "speedup", "epilogue_cost"})
      EXPECT_GT(result.at(key).get<double>(), 0) << key;
  }
}

}  // namespace
}  // namespace heddle::test
