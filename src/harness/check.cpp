#include "harness/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "core/types.hpp"
#include "kernels/abi/base.hpp"

namespace heddle::harness {
namespace {

using std::int64_t;
using Indices = std::vector<int64_t>;

constexpr int64_t kMultiplyAdds = 1 << 27;  // What one check spends, if kPart allows.
constexpr int64_t kMaxElements = 1 << 19;
constexpr int64_t kPart =
    64;  // One sampled row and column in this many, so no large tile is missed.
constexpr int64_t kDepth = 512;  // Of k at a time, so that memory does not grow with k.

/// Both ends, and one index from each of `count` equal parts.
Indices sample(int64_t extent, int64_t count) {
  count = std::clamp<int64_t>(count, 1, extent);
  std::mt19937_64 random(extent);
  std::set<int64_t> indices{0, extent - 1};
  for (int64_t i = 0; i < count; ++i) {
    indices.insert(
        std::uniform_int_distribution{i * extent / count, (i + 1) * extent / count - 1}(random));
  }
  return {indices.begin(), indices.end()};
}

struct Sample {
  Indices batches;
  Indices rows;
  Indices columns;
};

Sample sample_of(Shape shape, int64_t k) {
  const int64_t elements =
      std::clamp<int64_t>(kMultiplyAdds / std::max<int64_t>(k, 1), 1, kMaxElements);
  const int64_t size = shape.rows * shape.columns;
  Indices batches = sample(
      shape.batch, size > kPart * kPart ? shape.batch : std::max<int64_t>(elements / size, 8));
  const int64_t each = elements / std::ssize(batches);
  Indices rows =
      sample(shape.rows, std::max({static_cast<int64_t>(std::sqrt(each)), each / shape.columns,
                                   abi::ceil_div(shape.rows, kPart)}));
  Indices columns =
      sample(shape.columns, std::max(each / std::ssize(rows), abi::ceil_div(shape.columns, kPart)));
  return {std::move(batches), std::move(rows), std::move(columns)};
}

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

double unit_roundoff(Type type) { return std::ldexp(1.0, -detail::info(type).precision); }

/// `factor * sum + addend` in i32. The product may have more bits than a double.
double wrapped(double factor, double sum, double addend) {
  return static_cast<std::int32_t>(std::llround(factor) * std::llround(sum) + std::llround(addend));
}

/// One element of the reference.
struct Expected {
  double value;
  double magnitude;  // A bound on the sum of its terms' magnitudes.

  [[nodiscard]] bool admits(double found, const Case& problem) const {
    const Type output = problem.d.type;
    if (problem.values == Values::small_integers || output == Type::i32) {
      return found == round_to(output, value);
    }
    // Rounding errors add like a random walk. The output is rounded once, at the end.
    const double k = problem.a.type == Type::i8 ? 0 : static_cast<double>(problem.a.shape.columns);
    const double slack =
        (8 + 2 * std::sqrt(k)) * unit_roundoff(detail::info(output).sum) * magnitude;
    return round_to(output, value - slack) <= found && found <= round_to(output, value + slack);
  }
};

/// The sampled elements of one matrix, row by row.
std::vector<Expected> reference(const Operands& operands, int set, int64_t batch,
                                const Sample& sample) {
  const Case& problem = operands.problem;
  const int64_t k = problem.a.shape.columns;
  const std::size_t width = sample.columns.size();
  Lines a{sample.rows.size()};
  Lines b{width};
  std::vector<Expected> expected(sample.rows.size() * width);
  for (int64_t first = 0; first < k; first += kDepth) {
    const int64_t depth = std::min(kDepth, k - first);
    a.load(first, depth, [&](std::size_t i, int64_t at) {
      return operands.a.number(set, batch, sample.rows[i], at);
    });
    b.load(first, depth, [&](std::size_t j, int64_t at) {
      return operands.b.number(set, batch, at, sample.columns[j]);
    });
    for (std::size_t i = 0; i < expected.size(); ++i)
      expected[i].value += a.dot(i / width, b, i % width);
  }

  const Buffer& c = operands.c ? *operands.c : operands.d;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double from_c = c.number(set, batch, sample.rows[i / width], sample.columns[i % width]);
    const double sum =
        problem.a.type == Type::i8 ? round_to(Type::i32, expected[i].value) : expected[i].value;
    const double addend = problem.beta * from_c;
    expected[i] = {
        problem.d.type == Type::i32 ? wrapped(problem.alpha, sum, addend)
                                    : problem.alpha * sum + addend,
        std::abs(problem.alpha) * a.norm(i / width) * b.norm(i % width) + std::abs(addend)};
  }
  return expected;
}

}  // namespace

Verdict check(Operands& operands, int set) {
  operands.stream.synchronize();
  const Case& problem = operands.problem;
  Buffer::Snapshot d{operands.d, set};
  if (const auto offset = d.stray_write())
    return {fmt::format("memory outside D was written, {} elements from its first", *offset)};
  const Shape shape = problem.d.shape;
  if (std::min({shape.rows, shape.columns, shape.batch}) == 0) return {};

  const Sample sample = sample_of(shape, problem.a.shape.columns);
  double squares = 0;
  double count = 0;
  for (const int64_t batch : sample.batches) {
    const std::vector<Expected> expected = reference(operands, set, batch, sample);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const int64_t row = sample.rows[i / sample.columns.size()];
      const int64_t column = sample.columns[i % sample.columns.size()];
      const double found = d.at(batch, row, column);
      if (!expected[i].admits(found, problem)) {
        return {fmt::format("D({}, {}) of matrix {} is {}, and should be {}", row, column, batch,
                            found, expected[i].value)};
      }
      squares += (found - expected[i].value) * (found - expected[i].value);
      ++count;
    }
  }
  return {.error = std::sqrt(squares / count)};
}

}  // namespace heddle::harness
