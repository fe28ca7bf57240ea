#include "harness/interaction_check.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <numeric>

#include "harness/check.hpp"
#include "harness/written.hpp"

namespace heddle::harness {
namespace {

using std::int64_t;
using Line = std::vector<double>;

constexpr int64_t kMostResults = 1 << 19;  // That one check looks at.
constexpr int64_t kLeastSamples = 4;

/// Holds one direction's outputs against the reference.
class InteractionChecker {
 public:
  InteractionChecker(InteractionOperands& operands, int set)
      : operands_(operands), problem_(operands.problem), set_(set) {
    operands.stream.synchronize();
  }

  std::string forward() {
    Written out = open(operands_.out, "out");
    for (const int64_t sample : samples(problem_.packed.shape.columns)) {
      std::map<int64_t, Line> x;
      for (const int64_t feature : sample_indices(features_, kMostResults >> 10))
        x[feature] = line(dim_, [&](int64_t column) { return x_at(sample, feature, column); });
      for (const int64_t column : sample_indices(dim_, kMostResults)) {
        const auto [buffer, batch, row] = operands_.x.place_of(sample, 0);
        const double copied = operands_.x.buffers[buffer].stored(set_, batch, row, column);
        expect(out, 0, sample, column, {copied, copied});
      }
      int64_t used = dim_;
      for_each_pair(features_, problem_.options, [&](int64_t i, int64_t j, int64_t /*number*/) {
        if (x.contains(i) && x.contains(j)) expect(out, 0, sample, used, dot(x[i], x[j]));
        ++used;
      });
      for (const int64_t zero : sample_indices(problem_.packed.shape.columns - used, kMostResults))
        expect(out, 0, sample, used + zero, {0, 0});
    }
    return fault_;
  }

  std::string backward() {
    std::deque<Written> grad;
    for (const Buffer& buffer : operands_.grad.buffers) grad.push_back(open(buffer, "grad"));
    std::optional<Written> dense_grad;
    if (operands_.dense_grad) dense_grad.emplace(open(*operands_.dense_grad, "dense_grad"));
    for (const int64_t sample : samples(features_ * std::max(dim_, features_))) {
      const std::map<int64_t, Line> s = rows_of_s(sample);
      for (const int64_t column :
           sample_indices(dim_, kMostResults / std::ssize(s) / kLeastSamples)) {
        const Line x =
            line(features_, [&](int64_t feature) { return x_at(sample, feature, column); });
        const double dense = operands_.upstream.stored(set_, 0, sample, column);
        if (dense_grad) expect(*dense_grad, 0, sample, column, {dense, dense});
        for (const auto& [feature, weights] : s) {
          const auto [buffer, batch, row] = operands_.grad.place_of(sample, feature);
          expect(grad[buffer], batch, row, column,
                 dot(weights, x, feature == 0 && problem_.add_dense_grad ? dense : 0));
        }
      }
    }
    return fault_;
  }

 private:
  Written open(const Buffer& buffer, const char* name) {
    Written written{name, buffer, set_};
    if (fault_.empty()) fault_ = written.check_outside();
    return written;
  }

  void expect(Written& written, int64_t batch, int64_t row, int64_t column, Interval expected) {
    if (fault_.empty()) fault_ = written.check(batch, row, column, expected);
  }

  [[nodiscard]] Indices samples(int64_t results_each) const {
    return sample_indices(
        problem_.packed.shape.rows,
        std::max(kMostResults / std::max<int64_t>(results_each, 1), kLeastSamples));
  }

  static Line line(int64_t length, const std::function<double(int64_t)>& number) {
    Line numbers(length);
    for (int64_t i = 0; i < length; ++i) numbers[i] = number(i);
    return numbers;
  }

  [[nodiscard]] double x_at(int64_t sample, int64_t feature, int64_t column) const {
    const auto [buffer, batch, row] = operands_.x.place_of(sample, feature);
    return operands_.x.buffers[buffer].number(set_, batch, row, column);
  }

  [[nodiscard]] std::map<int64_t, Line> rows_of_s(int64_t sample) const {
    std::map<int64_t, Line> s;
    for (const int64_t feature : sample_indices(features_, kMostResults >> 11))
      s[feature].resize(features_);
    for_each_pair(features_, problem_.options, [&](int64_t i, int64_t j, int64_t number) {
      const double weight = as_multiplied(
          problem_.x.matrices.type, operands_.upstream.number(set_, 0, sample, dim_ + number));
      if (s.contains(i)) s[i][j] += weight;
      if (s.contains(j)) s[j][i] += weight;
    });
    return s;
  }

  [[nodiscard]] Interval dot(const Line& a, const Line& b, double addend = 0) const {
    const auto product = [](const Line& x, const Line& y) {
      return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
    };
    const double magnitude = std::sqrt(product(a, a) * product(b, b)) + std::abs(addend);
    const bool exact = problem_.values == Values::small_integers;
    return Interval::around(
        product(a, b) + addend,
        exact ? 0 : sum_slack(Type::f32, static_cast<double>(a.size()), magnitude));
  }

  InteractionOperands& operands_;
  const InteractionCase& problem_;
  int set_;
  int64_t features_ = problem_.x.matrices.shape.rows + (problem_.x.dense ? 1 : 0);
  int64_t dim_ = problem_.x.matrices.shape.columns;
  std::string fault_;
};

}  // namespace

void for_each_pair(int64_t features, const InteractionOptions& options,
                   const std::function<void(int64_t, int64_t, int64_t)>& visit) {
  const bool upper = options.order == PairOrder::upper;
  int64_t number = 0;
  for (int64_t i = 0; i < features; ++i) {
    for (int64_t j = upper ? i : 0; j < (upper ? features : i + 1); ++j) {
      if (i != j || options.diagonal) visit(i, j, number++);
    }
  }
}

std::string check_forward(InteractionOperands& operands, int set) {
  return InteractionChecker{operands, set}.forward();
}

std::string check_backward(InteractionOperands& operands, int set) {
  return InteractionChecker{operands, set}.backward();
}

}  // namespace heddle::harness
