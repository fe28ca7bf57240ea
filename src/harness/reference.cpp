#include "harness/reference.hpp"

#include <algorithm>
#include <numeric>

namespace heddle::harness {
namespace {

using detail::Op;
using detail::Term;
using std::int64_t;

constexpr int64_t kDepth = 128;  // Of k at a time, so that memory does not grow with k.

/// Some rows of A or columns of B, a stretch of k at a time.
class Lines {
 public:
  explicit Lines(std::size_t count) : values_(count), last_squares_(count), squares_(count) {}

  template <class Number>
  void load(int64_t first, int64_t depth, Number number) {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      values_[i].resize(depth);
      for (int64_t k = 0; k < depth; ++k) values_[i][k] = number(i, first + k);
      squares_[i] += last_squares_[i] = dot(i, *this, i);
    }
  }
  [[nodiscard]] double dot(std::size_t i, const Lines& other, std::size_t j) const {
    return std::transform_reduce(values_[i].begin(), values_[i].end(), other.values_[j].begin(),
                                 0.0);
  }
  [[nodiscard]] double last_squares(std::size_t i) const { return last_squares_[i]; }
  /// Of all that has been loaded.
  [[nodiscard]] double norm(std::size_t i) const { return std::sqrt(squares_[i]); }

 private:
  std::vector<std::vector<double>> values_;
  std::vector<double> last_squares_;
  std::vector<double> squares_;
};

/// `factor * sum + addend` in i32. The product may have more bits than a double.
double wrapped(double factor, double sum, double addend) {
  return static_cast<std::int32_t>(std::llround(factor) * std::llround(sum) + std::llround(addend));
}

/// A GPU's matrix units may cut each term, and each sum so far, to 14 bits of the largest.
/// Unless accumulation is fast, they do so in each stretch of k by itself.
double fp8_slack(const Case& problem, int64_t k, double norms, double squares_of_stretches) {
  const bool fast = problem.fast_accumulation;
  return (16 + std::sqrt(fast ? k : kDepth) / 4) * 0x1p-14 *
         (fast ? norms : std::sqrt(squares_of_stretches));
}

bool has_short_sums(const Operands& operands) {
  return detail::info(operands.problem.a.type).is_fp8() &&
         detail::info(operands.problem.b.type).is_fp8() &&
         operands.stream.device() != Device::cpu();
}

Factor factor_of(const Operands& operands, GemmOperand operand, int set) {
  const Case& problem = operands.problem;
  const bool of_b = operand == GemmOperand::b;
  const auto& scales = of_b ? operands.scale_b : operands.scale_a;
  const auto& layout = of_b ? problem.scale_b : problem.scale_a;
  Factor it{of_b ? &operands.b : &operands.a, scales ? &*scales : nullptr,
            layout ? layout->block : ScaleBlock{}, set};
  if (problem.packing && problem.packing->operand == operand) it.packing = &*problem.packing;
  if (operands.zero_points) it.zero_points = &*operands.zero_points;
  return it;
}

/// A vector may lie either way.
double stored_at(const Buffer& buffer, int set, int64_t batch, int64_t row, int64_t column) {
  const Shape& shape = buffer.layout().shape;
  if (row >= shape.rows || column >= shape.columns) std::swap(row, column);
  return buffer.stored(set, batch, row, column);
}

}  // namespace

Factor Factor::a(const Operands& operands, int set) {
  return factor_of(operands, GemmOperand::a, set);
}

Factor Factor::b(const Operands& operands, int set) {
  return factor_of(operands, GemmOperand::b, set);
}

double Factor::scale(int64_t batch, int64_t row, int64_t column) const {
  if (scales == nullptr) return 1;
  return stored_at(*scales, set, batch, row / block.rows, column / block.columns);
}

double Factor::unpacked(double given, int64_t batch, int64_t row, int64_t column) const {
  if (packing == nullptr) return given;
  if (packing->sparsity != Sparsity::dense)
    return values->outlasts_pruning(set, batch, row, column, packing->operand == GemmOperand::a)
               ? given
               : 0;
  if (const auto& it = packing->zero_points)
    return given -
           stored_at(*zero_points, set, batch, row / it->block.rows, column / it->block.columns);
  return values->layout().type == Type::u4 ? given - 8 : given;
}

Buffer& buffer_of(const ConstView& view, Operands& operands, int set) {
  for (auto* buffers : {&operands.in, &operands.out}) {
    for (Buffer& buffer : *buffers) {
      if (buffer.view(set).data() == view.data()) return buffer;
    }
  }
  return operands.d;
}

const std::vector<Interval>& Reference::of(const Term& term) {
  std::vector<Interval>& values = term.op == Op::sum ? halves_.at(term.up ? 1 : 0) : known_[&term];
  if (!values.empty()) return values;
  const double constant = round_to(type_, term.value);
  return values = term.op == Op::sum      ? sums(term)
                  : term.op == Op::scalar ? std::vector(patch_.size(), Interval{constant, constant})
                  : term.op == Op::load   ? loaded(term)
                                          : operated(term);
}

std::vector<Interval> Reference::sums(const Term& term) const {
  const Case& problem = operands_.problem;
  const Factor activations = Factor::a(operands_, set_);
  Factor weights = Factor::b(operands_, set_);
  if (term.view) weights.values = &buffer_of(*term.view, operands_, set_);
  if (term.scales) weights.scales = &buffer_of(term.scales->values, operands_, set_);
  const int64_t first_column = term.up && !term.view ? problem.d.shape.columns : 0;
  const auto [begin, end] = range_of(problem, Groups::Of::k, patch_.batch);
  const int64_t k = end - begin;
  const std::size_t width = patch_.columns.size();
  Lines a{patch_.rows.size()};
  Lines b{width};
  std::vector<double> products(patch_.size());
  std::vector<double> squares(patch_.size());  // Of the magnitude of each stretch of k.
  for (int64_t first = begin; first < end; first += kDepth) {
    const int64_t depth = std::min(kDepth, end - first);
    a.load(first, depth, [&](std::size_t i, int64_t at) {
      return activations.number(patch_.batch, patch_.rows[i], at);
    });
    b.load(first, depth, [&](std::size_t j, int64_t at) {
      return weights.number(patch_.batch, at, first_column + patch_.columns[j]);
    });
    for (std::size_t i = 0; i < products.size(); ++i) {
      products[i] += a.dot(i / width, b, i % width);
      squares[i] += a.last_squares(i / width) * b.last_squares(i % width);
    }
  }

  const Buffer& c = operands_.c ? *operands_.c : operands_.d;
  const bool scaled = problem.scale_a || problem.scale_b;
  const bool integers = detail::sum_of(problem.a.type, problem.b.type) == Type::i32;
  const bool short_sums = has_short_sums(operands_);
  const bool exact = problem.values == Values::small_integers;
  std::vector<Interval> sums(products.size());
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const double sum = integers && !scaled ? round_to(Type::i32, products[i]) : products[i];
    const double addend =
        problem.beta * c.number(set_, patch_.batch, patch_.row(i), patch_.column(i));
    const double norms = a.norm(i / width) * b.norm(i % width);
    double slack = sum_slack(type_, integers ? 0 : static_cast<double>(k),
                             std::abs(problem.alpha) * norms + std::abs(addend));
    if (short_sums) slack += std::abs(problem.alpha) * fp8_slack(problem, k, norms, squares[i]);
    sums[i] = type_ == Type::i32
                  ? Interval::around(wrapped(problem.alpha, sum, addend), 0)
                  : Interval::around(problem.alpha * sum + addend, exact ? 0 : slack);
  }
  return sums;
}

std::vector<Interval> Reference::loaded(const Term& term) const {
  const Buffer& buffer = buffer_of(term.tensor(), operands_, set_);
  std::vector<Interval> values(patch_.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = stored_at(buffer, set_, patch_.batch, by_row(term.per) ? patch_.row(i) : 0,
                                   by_column(term.per) ? patch_.column(i) : 0);
    values[i] = Interval::around(round_to(type_, value), 0);
  }
  return values;
}

std::vector<Interval> Reference::operated(const Term& term) {
  const std::size_t count = detail::info(term.op).operands;
  std::array<const Interval*, 3> sources{};
  for (std::size_t j = 0; j < count; ++j) sources.at(j) = of(*term.operands.at(j)).data();
  std::vector<Interval> values(patch_.size());
  std::array<Interval, 3> operands;
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (std::size_t j = 0; j < count; ++j) operands.at(j) = sources.at(j)[i];
    values[i] = evaluate(term.op, std::span{operands}.first(count), type_);
  }
  return values;
}

}  // namespace heddle::harness
