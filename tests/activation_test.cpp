// Each function of one operand, over the whole range of f32 and f64.

#include <bit>
#include <cmath>
#include <limits>

#include "harness/interval.hpp"
#include "runtime/registry.hpp"
#include "tests/fusions.hpp"

namespace heddle::test {
namespace {

using detail::Op;

HEDDLE_ON_EACH_DEVICE(Activations);

struct Function {
  Op op;
  Expr (*build)(const Expr&);
};

constexpr std::array<Function, 14> kFunctions{{
    {Op::abs, heddle::abs},
    {Op::exp, heddle::exp},
    {Op::log, heddle::log},
    {Op::sqrt, heddle::sqrt},
    {Op::tanh, heddle::tanh},
    {Op::erf, heddle::erf},
    {Op::relu, heddle::relu},
    {Op::gelu, heddle::gelu},
    {Op::gelu_erf, heddle::gelu_erf},
    {Op::silu, heddle::silu},
    {Op::relu_derivative, heddle::relu_derivative},
    {Op::gelu_derivative, heddle::gelu_derivative},
    {Op::gelu_erf_derivative, heddle::gelu_erf_derivative},
    {Op::silu_derivative, heddle::silu_derivative},
}};

template <class T>
std::vector<T> arguments() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> all{0,
                     Limits::denorm_min(),
                     Limits::min(),
                     Limits::max(),
                     Limits::infinity(),
                     Limits::quiet_NaN()};
  for (int exponent = Limits::min_exponent - Limits::digits; exponent < Limits::max_exponent;
       exponent += Limits::max_exponent / 64)
    all.push_back(std::ldexp(T{1.37}, exponent));
  for (double x = 1e-3; x < 2000;) all.push_back(static_cast<T>(x *= emulated() ? 1.05 : 1.005));
  for (const T x : std::vector(all)) all.push_back(-x);
  return all;
}

/// Seven functions at a time, as further outputs.
template <class T>
void expect_functions_right(Stream& stream, Type type, std::span<const Function> functions,
                            const Config& config) {
  const std::vector<T> xs = arguments<T>();
  const auto count = std::ssize(xs);
  Workspace input{stream.device()};
  input.write(xs);
  Workspace outputs{stream.device(), (functions.size() + 1) * count * sizeof(T)};
  const auto row = [&](std::size_t i) {
    return row_major(static_cast<T*>(outputs.data()) + i * count, type, 1, count);
  };
  const Expr x = per_column(row_major(input.data(), type, 1, count));
  Epilogue epilogue;
  for (const Function& function : functions)
    epilogue.push_back(store(row(epilogue.size()), function.build(x)));
  gemm(row_major(input.data(), type, 1, 0), row_major(input.data(), type, 0, count),
       row(functions.size()), stream, {.config = config, .epilogue = epilogue});

  const std::vector<T> found = outputs.read<T>(stream);
  for (std::size_t i = 0; i < functions.size() * xs.size(); ++i) {
    const Op op = functions[i / count].op;
    const double argument = xs[i % count];
    const harness::Interval expected =
        harness::evaluate(op, std::array{harness::Interval{argument, argument}}, type);
    ASSERT_FALSE(expected.is_anything());
    ASSERT_TRUE(expected.admits(found[i], type))
        << fmt::format("{}({}) in {} is {}, not from {} to {}", detail::info(op).name, argument,
                       name(type), found[i], expected.low, expected.high);
  }
}

TEST_P(Activations, AreRightForHugeTinyInfiniteAndNanInputs) {
  std::vector<Config> configs{{}};
  if (!on_gpu()) {
    for (const Config& it : candidates_for(plain(99, 99, 99), device(), {}))
      configs.emplace_back(it.text().substr(0, it.text().find(',')));
  }
  for (const Config& config : configs) {
    for (const std::size_t first : {0, 7}) {
      expect_functions_right<float>(stream(), Type::f32, std::span{kFunctions}.subspan(first, 7),
                                    config);
      expect_functions_right<double>(stream(), Type::f64, std::span{kFunctions}.subspan(first, 7),
                                     config);
    }
  }
}

TEST(ActivationReference, HasTheLimitsAtInfinity) {
  using harness::evaluate;
  for (const Op op : {Op::relu, Op::gelu, Op::gelu_erf, Op::silu}) {
    EXPECT_EQ(evaluate(op, -HUGE_VAL), 0);
    EXPECT_EQ(evaluate(op, HUGE_VAL), HUGE_VAL);
    EXPECT_TRUE(std::isnan(evaluate(op, NAN)));
  }
  for (const Op op :
       {Op::relu_derivative, Op::gelu_derivative, Op::gelu_erf_derivative, Op::silu_derivative}) {
    EXPECT_EQ(evaluate(op, -HUGE_VAL), 0);
    EXPECT_EQ(evaluate(op, HUGE_VAL), 1);
    EXPECT_TRUE(std::isnan(evaluate(op, NAN)));
  }
}

TEST_P(Activations, NanPassesThroughMinMaxAndTheLargestMagnitude) {
  const Case base = plain(20, 20, 8, "rcr", Type::f32);
  Operands operands{fused(base, {}, {base.d, base.d, base.d, vector(1, Type::f32)},
                          [](const Tensors& it) {
                            const Expr nan = select(acc() > 5, NAN, 1);
                            return Epilogue{min(nan, 0), store(it.out[0], min(0, nan)),
                                            store(it.out[1], max(nan, 2)),
                                            store(it.out[2], max(2, nan)),
                                            largest_magnitude(it.out[3], nan)};
                          }),
                    stream()};
  operands.multiply();
  EXPECT_EQ(check(operands).fault, "");
  // An output that was never written would be NaN too, but with all bits set.
  std::uint32_t bits = 0;
  detail::processor_of(device()).copy(&bits, operands.out[3].view(0).data(), sizeof bits);
  EXPECT_TRUE(std::isnan(std::bit_cast<float>(bits)) && bits != ~0U);
}

}  // namespace
}  // namespace heddle::test
