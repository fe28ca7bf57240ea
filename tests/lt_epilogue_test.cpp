// Which epilogues become cuBLASLt's own. It needs neither the library nor a GPU.

#include "vendor/lt_epilogue.hpp"

#include "harness/absent_gpu.hpp"
#include "tests/fusions.hpp"

namespace heddle::test {
namespace {

using namespace detail::vendor;
using It = const Tensors&;

BlasForm form_of(const Case& problem) {
  return {harness::request_for(problem, {.provider = Provider::vendor}).problem, "cuBLASLt"};
}

Case small(const std::string& epilogue, const std::string& layout = "rcr") {
  return named(epilogue, 24, 40, 16, layout);
}

std::uint32_t code_of(const Case& problem) { return lt_epilogue_of(form_of(problem)).code; }

void expect_refused(const Case& problem, const std::string& words) {
  EXPECT_THAT([&] { code_of(problem); }, fails(ErrorCode::unsupported, words)) << text(problem);
}

TEST(LtEpilogue, TheNamedOnesHaveTheirCodes) {
  for (const auto& [name, code] : {std::pair{"none", kLtNoEpilogue},
                                   {"accumulate", kLtNoEpilogue},
                                   {"relu", kLtRelu},
                                   {"gelu", kLtGelu},
                                   {"bias", kLtBias},
                                   {"bias_residual", kLtBias},
                                   {"bias_relu", kLtBias | kLtRelu},
                                   {"bias_gelu", kLtBias | kLtGelu},
                                   {"bias_gelu_aux", kLtBias | kLtGelu | kLtAux},
                                   {"dgelu_dbias", kLtDgeluDbias},
                                   {"dbias_a", kLtSumsOfB}}) {
    EXPECT_EQ(code_of(small(name)), code) << name;
  }
  for (const char* name : {"swiglu", "silu", "bias_silu", "masked_silu"})
    expect_refused(small(name), "cuBLASLt lacks it");
}

TEST(LtEpilogue, ABiasRunsAlongTheLinesOfD) {
  expect_refused(small("bias", "rcc"), "each row of a column-major one");
  expect_refused(small("dgelu_dbias", "rcc"), "lacks it");
  EXPECT_EQ(code_of(small("dbias_a", "rcc")), kLtSumsOfA);
  const auto by_row = [](const char* layout) {
    return fused(small("none", layout), {vector(24)}, {},
                 [](It it) { return Epilogue{acc() + per_row(it.in[0])}; });
  };
  EXPECT_EQ(code_of(by_row("rcc")), kLtBias);
  expect_refused(by_row("rcr"), "each column of a row-major D");
}

TEST(LtEpilogue, EachTensorGetsItsOwnAddress) {
  std::array<int, 4> places{};
  const detail::Arguments arguments{
      .d = places.data(), .inputs = {&places[1], &places[2]}, .outputs = {&places[3]}};
  const auto addresses = [&](const Case& problem) {
    const BlasForm form = form_of(problem);
    const LtEpilogue it = lt_epilogue_of(form);
    return std::tuple{it.bias ? it.bias->address(arguments) : nullptr,
                      it.aux ? it.aux->address(arguments) : nullptr, form.c(arguments),
                      form.factor(arguments, detail::Program::kBeta)};
  };
  using testing::FieldsAre;
  EXPECT_THAT(addresses(small("bias_gelu_aux")), FieldsAre(&places[1], &places[3], arguments.d, 0));
  EXPECT_THAT(addresses(small("dgelu_dbias")), FieldsAre(&places[3], &places[1], arguments.d, 0));
  EXPECT_THAT(addresses(small("bias_residual")), FieldsAre(&places[1], nullptr, &places[2], 1));
  Case with_c = small("bias_gelu");
  with_c.c = with_c.d;
  EXPECT_THAT(addresses(with_c), FieldsAre(&places[2], nullptr, &places[1], 0));
}

TEST(LtEpilogue, NearMissesAreRefused) {
  const Case base = small("none");
  for (const auto build : std::initializer_list<Epilogue (*)(It)>{
           [](It it) { return Epilogue{gelu(acc()) + per_column(it.in[0])}; },
           [](It it) { return Epilogue{gelu(acc()) + per_element(it.in[1])}; },
           [](It it) { return Epilogue{gelu_erf(acc() + per_column(it.in[0]))}; },
           [](It it) { return Epilogue{acc() * per_element(it.in[1])}; },
           [](It it) { return Epilogue{acc() * relu_derivative(per_element(it.in[1]))}; },
           [](It it) { return Epilogue{relu(acc()), store(it.out[1], acc())}; },
           [](It it) { return Epilogue{column_sums(it.out[0], acc())}; },
           [](It it) { return Epilogue{relu(acc()), sums_of_b(it.out[0])}; },
           [](It it) {
             return Epilogue{gelu(acc() + per_column(it.in[0])), store(it.out[1], acc())};
           },
           [](It it) {
             return Epilogue{acc() * gelu_derivative(per_element(it.in[1])),
                             column_sums(it.out[0], acc())};
           }}) {
    expect_refused(fused(base, {vector(40), base.d}, {vector(40), base.d}, build), "lacks it");
  }
  for (const char* name : {"accumulate", "dgelu_dbias"}) {
    Case with_c = small(name);
    with_c.c = with_c.d;
    EXPECT_THAT([&] { code_of(with_c); }, fails(ErrorCode::unsupported, "cuBLASLt")) << name;
  }
}

TEST(LtEpilogue, TensorsThatItCannotTakeAreRefused) {
  const auto changed = [](const char* name, const std::function<void(Case&)>& change) {
    Case problem = small(name);
    change(problem);
    return problem;
  };
  expect_refused(changed("bias", [](Case& it) { it.fusion.in[0].type = Type::f32; }), "D's type");
  expect_refused(changed("bias", [](Case& it) { it.fusion.in[0].offset = 4; }), "16 bytes");
  expect_refused(changed("bias", [](Case& it) { it.fusion.in[0].strides.column = 2; }), "packed");
  expect_refused(changed("dbias_a", [](Case& it) { it.fusion.out[0].strides.column = 2; }),
                 "packed");
  expect_refused(changed("dbias_a", [](Case& it) { it.d.shape.batch = 2; }), "D's batch");
  expect_refused(changed("dgelu_dbias", [](Case& it) { it.fusion.in[0].strides = {1, 24}; }),
                 "D's order");
  expect_refused(named("bias_gelu_aux", 24, 44, 16), "multiples of 8");
  expect_refused(named("dbias_a", 24, 40, 0), "something to multiply");
  expect_refused(named("relu", 24, 40, 16, "rcr", Type::i8), "float types");
}

}  // namespace
}  // namespace heddle::test
