// Seeded random expressions, with random tensors and results, on random problems.

#include "core/term.hpp"
#include "tests/fusions.hpp"
#include "tests/generator.hpp"

namespace heddle::test {
namespace {

using detail::Per;
using detail::Sink;

/// Builds the same expression on whatever views it is given.
struct Recipe {
  unsigned seed;
  bool integers;
  int gate;                             // The matrices that hold its weights; 0 for no gate.
  std::optional<ScaleBlock> scaled_up;  // If the gate has a second matrix, with scales.
  std::vector<Per> inputs;
  std::vector<Sink> outputs;

  Epilogue operator()(const Tensors& tensors) const {
    std::mt19937 random{seed};
    std::vector<Expr> leaves{integers ? -3 : 0.75};
    std::optional<Scales> scales;
    if (scaled_up) scales = Scales{tensors.in[1], *scaled_up};
    if (gate != 0) leaves.push_back(gate == 1 ? acc_up() : acc_up(tensors.in[0], scales));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const auto load = std::array{per_element, per_row, per_column, per_matrix}.at(
          static_cast<std::size_t>(inputs[i]));
      leaves.push_back(load(tensors.in.at(tensors.in.size() - inputs.size() + i)));
    }
    std::vector<Expr> made{acc()};
    for (const Expr& leaf : leaves) {
      made.push_back(binary(made.back(), leaf, pick(random, made), random));
      if (random() % 2 == 0) made.push_back(unary(made.back(), random));
    }

    Epilogue epilogue{made.back()};
    for (std::size_t i = 0; i < outputs.size(); ++i)
      epilogue.push_back(result(outputs[i], tensors.out[i], pick(random, made)));
    return epilogue;
  }

  Expr unary(const Expr& x, std::mt19937& random) const {
    if (integers) return pick<Expr>(random, {-x, abs(x), relu(x), relu_derivative(x) + x});
    return pick<Expr>(random, {-x, relu(x), relu_derivative(x) + x, exp(-abs(x)), log(abs(x) + 1),
                               sqrt(abs(x)), tanh(x), erf(x), gelu(x), gelu_erf(x), silu(x),
                               gelu_derivative(x), gelu_erf_derivative(x), silu_derivative(x)});
  }

  Expr binary(const Expr& x, const Expr& y, const Expr& z, std::mt19937& random) const {
    const Expr test = pick<Expr>(random, {x<y, x <= y, x> y, x >= y, x == y, x != y});
    return pick<Expr>(random, {x + y, x - y, y - x, x * y, integers ? x * y : x / (abs(y) + 1),
                               min(x, y), max(x, y), select(test, z, y), test + x});
  }

  static Result result(Sink sink, const View& view, const Expr& value) {
    if (detail::sums_operand(sink))
      return sink == Sink::sums_of_a ? sums_of_a(view) : sums_of_b(view);
    return std::array{store, row_sums, column_sums, largest_magnitude}.at(
        static_cast<std::size_t>(sink))(view, value);
  }
};

class EpilogueGenerator : public Generator {
 public:
  using Generator::Generator;

  Case fused_problem() {
    Case it = problem();
    const Type value = detail::info(it.d.type).sum;
    const int gate = it.c || it.c_is_d ? 0 : pick(random_, {0, 0, 0, 1, 2});
    Recipe recipe{static_cast<unsigned>(random_()), value == Type::i32, gate};
    if (gate == 1)
      it.b = layout(it.b.type, {it.b.shape.rows, 2 * it.b.shape.columns, it.b.shape.batch}, true);
    if (gate == 2) it.fusion.in.push_back(it.b);
    if (gate == 1 && quantized_) add_scales(it);
    if (gate == 2 && it.scale_b) {
      it.fusion.in.push_back(it.scale_b->values);
      recipe.scaled_up = it.scale_b->block;
    }

    for (auto count = random_() % 5; count > 0; --count) {
      const Per per = recipe.inputs.emplace_back(
          pick(random_, {Per::element, Per::row, Per::column, Per::matrix}));
      const Type type = recipe.integers
                            ? pick(random_, {Type::i8, Type::i32})
                            : pick(random_, {Type::f16, Type::bf16, Type::f32, Type::f64,
                                             Type::tf32, Type::i8, Type::i32});
      it.fusion.in.push_back(layout(type, shape_of(per, it.d.shape, one_in(2)), true));
    }
    for (auto count = random_() % 4; count > 0; --count) {
      const Sink sink =
          recipe.outputs.emplace_back(static_cast<Sink>(random_() % (gate == 0 ? 6 : 5)));
      const Type type = value == Type::f32 ? pick(random_, outputs_of(Type::f16)) : value;
      it.fusion.out.push_back(layout(
          type, shape_of(per_of(sink), it.d.shape, sink == Sink::store || one_in(2)), false));
    }
    it.fusion.text = fmt::format("recipe {}", recipe.seed);
    it.fusion.build = recipe;
    return it;
  }

  GemmOptions pins(Operands& operands) {
    GemmOptions options;
    if (one_in(6)) options.max_sms = pick(random_, {1, 2, 5});
    if (one_in(3)) options.config = Config{"split=" + std::to_string(pick(random_, {2, 3, 4}))};
    if (!one_in(3)) options.config = pick(random_, operands.candidates(options));
    return options;
  }

 private:
  Shape shape_of(Per per, Shape d, bool batched) {
    Shape shape{by_row(per) ? d.rows : 1, by_column(per) ? d.columns : 1, batched ? d.batch : 1};
    if (per != Per::element && one_in(2)) std::swap(shape.rows, shape.columns);
    return shape;
  }
};

HEDDLE_WITH_SEEDS(RandomEpilogue, 7U);

TEST_P(RandomEpilogue, IsRight) {
  const unsigned seed = std::get<1>(GetParam());
  EpilogueGenerator generator{seed, seed >= 4};
  int64_t bounded = 0;
  int64_t unbounded = 0;
  for (int i = 0; i < (emulated() ? 3 : on_gpu() ? 12 : 25); ++i) {
    Operands operands{generator.fused_problem(), stream()};
    const GemmOptions options = generator.pins(operands);
    SCOPED_TRACE(text(operands.problem) + "; " + operands.prepare(options).config.text());
    operands.multiply(options);
    const harness::Verdict verdict = check(operands);
    ASSERT_EQ(verdict.fault, "");
    bounded += verdict.bounded;
    unbounded += verdict.unbounded;
  }
  EXPECT_GT(bounded, 100 * unbounded) << "the reference allows anything too often";
}

}  // namespace
}  // namespace heddle::test
