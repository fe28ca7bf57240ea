#include "harness/random_epilogue.hpp"

#include <fmt/format.h>

#include "core/term.hpp"
#include "core/types.hpp"
#include "harness/random_case.hpp"

namespace heddle::harness {
namespace {

using detail::Per;
using detail::Sink;

/// Builds the same expression on whatever views it is given.
struct Recipe {
  unsigned seed;
  bool integers;
  Gate gate;
  std::optional<ScaleBlock> scaled_up;  // If the gate has a second matrix, with scales.
  std::vector<Per> inputs;
  std::vector<Sink> outputs;

  Epilogue operator()(const Tensors& tensors) const {
    std::mt19937 random{seed};
    std::vector<Expr> leaves{integers ? -3 : 0.75};
    std::optional<Scales> scales;
    if (scaled_up) scales = Scales{tensors.in[1], *scaled_up};
    if (gate != Gate::none)
      leaves.push_back(gate == Gate::halves ? acc_up() : acc_up(tensors.in[0], scales));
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
    const Expr test = pick<Expr>(random, {x == y, x != y, x >= y, x > y, x <= y, x < y});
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

Shape draw_shape(Dice& dice, Per per, Shape d, std::int64_t batch) {
  Shape shape{by_row(per) ? d.rows : 1, by_column(per) ? d.columns : 1, batch};
  if (per != Per::element && dice.one_in(2)) std::swap(shape.rows, shape.columns);
  return shape;
}

}  // namespace

Fusion random_epilogue(Dice& dice, const Case& problem, Gate gate) {
  const Type value = detail::info(problem.d.type).sum;
  const Shape d = problem.d.shape;
  Recipe recipe{static_cast<unsigned>(dice()), value == Type::i32, gate};
  Fusion fusion{fmt::format("recipe {}", recipe.seed)};
  if (gate == Gate::two) fusion.in.push_back(problem.b);
  if (gate == Gate::two && problem.scale_b) {
    fusion.in.push_back(problem.scale_b->values);
    recipe.scaled_up = problem.scale_b->block;
  }

  for (auto count = dice() % 5; count > 0; --count) {
    const Per per =
        recipe.inputs.emplace_back(pick(dice, {Per::element, Per::row, Per::column, Per::matrix}));
    const Type type = recipe.integers ? pick(dice, {Type::i8, Type::i32})
                                      : pick(dice, {Type::f16, Type::bf16, Type::f32, Type::f64,
                                                    Type::tf32, Type::i8, Type::i32});
    const Shape shape = draw_shape(dice, per, d, dice.one_in(2) ? products_of(problem) : 1);
    fusion.in.push_back(dice.layout(type, shape, true));
  }
  for (auto count = dice() % 4; count > 0; --count) {
    const Sink sink =
        recipe.outputs.emplace_back(static_cast<Sink>(dice() % (gate == Gate::none ? 6 : 5)));
    const Type type = value == Type::f32 ? pick(dice, outputs_of(Type::f16)) : value;
    const std::int64_t batch = by_row(per_of(sink)) ? d.batch : products_of(problem);
    const Shape shape =
        draw_shape(dice, per_of(sink), d, sink == Sink::store || dice.one_in(2) ? batch : 1);
    fusion.out.push_back(dice.layout(type, shape, false));
  }
  fusion.build = recipe;
  return fusion;
}

}  // namespace heddle::harness
