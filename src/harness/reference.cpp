#include "harness/reference.hpp"

#include <algorithm>
#include <numeric>

namespace heddle::harness {
namespace {

using detail::Op;
using detail::Term;
using std::int64_t;

constexpr int64_t kDepth = 512;  // Of k at a time, so that memory does not grow with k.

/// Some rows of A or columns of B, a stretch of k at a time.
class Lines {
 public:
  explicit Lines(std::size_t count) : values_(count), squares_(count) {}

  template <class Number>
  void load(int64_t first, int64_t depth, Number number) {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      values_[i].resize(depth);
      for (int64_t k = 0; k < depth; ++k) values_[i][k] = number(i, first + k);
      squares_[i] += dot(i, *this, i);
    }
  }
  [[nodiscard]] double dot(std::size_t i, const Lines& other, std::size_t j) const {
    return std::transform_reduce(values_[i].begin(), values_[i].end(), other.values_[j].begin(),
                                 0.0);
  }
  /// Of all that has been loaded.
  [[nodiscard]] double norm(std::size_t i) const { return std::sqrt(squares_[i]); }

 private:
  std::vector<std::vector<double>> values_;
  std::vector<double> squares_;
};

/// `factor * sum + addend` in i32. The product may have more bits than a double.
double wrapped(double factor, double sum, double addend) {
  return static_cast<std::int32_t>(std::llround(factor) * std::llround(sum) + std::llround(addend));
}

}  // namespace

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
  const Buffer& weights = term.view ? buffer_of(*term.view, operands_, set_) : operands_.b;
  const int64_t first_column = term.up && !term.view ? problem.d.shape.columns : 0;
  const int64_t k = problem.a.shape.columns;
  const std::size_t width = patch_.columns.size();
  Lines a{patch_.rows.size()};
  Lines b{width};
  std::vector<double> products(patch_.size());
  for (int64_t first = 0; first < k; first += kDepth) {
    const int64_t depth = std::min(kDepth, k - first);
    a.load(first, depth, [&](std::size_t i, int64_t at) {
      return operands_.a.number(set_, patch_.batch, patch_.rows[i], at);
    });
    b.load(first, depth, [&](std::size_t j, int64_t at) {
      return weights.number(set_, patch_.batch, at, first_column + patch_.columns[j]);
    });
    for (std::size_t i = 0; i < products.size(); ++i) products[i] += a.dot(i / width, b, i % width);
  }

  const Buffer& c = operands_.c ? *operands_.c : operands_.d;
  const bool integers = problem.a.type == Type::i8;
  const bool exact = problem.values == Values::small_integers;
  std::vector<Interval> sums(products.size());
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const double sum = integers ? round_to(Type::i32, products[i]) : products[i];
    const double addend =
        problem.beta * c.number(set_, patch_.batch, patch_.row(i), patch_.column(i));
    const double magnitude =
        std::abs(problem.alpha) * a.norm(i / width) * b.norm(i % width) + std::abs(addend);
    sums[i] =
        type_ == Type::i32
            ? Interval::around(wrapped(problem.alpha, sum, addend), 0)
            : Interval::around(
                  problem.alpha * sum + addend,
                  exact ? 0 : sum_slack(type_, integers ? 0 : static_cast<double>(k), magnitude));
  }
  return sums;
}

std::vector<Interval> Reference::loaded(const Term& term) const {
  const Buffer& buffer = buffer_of(term.tensor(), operands_, set_);
  std::vector<Interval> values(patch_.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    int64_t row = by_row(term.per) ? patch_.row(i) : 0;
    int64_t column = by_column(term.per) ? patch_.column(i) : 0;
    if (row >= buffer.layout().shape.rows || column >= buffer.layout().shape.columns)
      std::swap(row, column);  // A vector may lie either way.
    values[i] =
        Interval::around(round_to(type_, buffer.stored(set_, patch_.batch, row, column)), 0);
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
