// Two strided matrices overlap when a sum of strides, each taken a bounded number of times, equals
// the distance between them. Trying the largest stride first decides real layouts in a few steps.

#include "core/overlap.hpp"

#include <algorithm>
#include <boost/container/static_vector.hpp>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <span>

#include "core/types.hpp"

namespace heddle::detail {
namespace {

using std::int64_t;

/// Adds `stride` from 0 to `most` times.
struct Term {
  int64_t stride;
  int64_t most;
};
using Terms = boost::container::static_vector<Term, 7>;

Terms axes_of(const Matrix& matrix) {
  Terms axes;
  const auto add = [&](int64_t extent, int64_t stride) {
    if (extent > 1) axes.push_back({std::abs(bytes_of(matrix.type, stride)), extent - 1});
  };
  add(matrix.shape.rows, matrix.strides.row);
  add(matrix.shape.columns, matrix.strides.column);
  add(matrix.shape.batch, matrix.strides.batch);
  return axes;
}

class Search {
 public:
  explicit Search(Terms terms) {
    std::ranges::sort(std::span{terms.data(), terms.size()}, std::greater{}, &Term::stride);
    for (const Term term : terms) {
      if (term.stride == 0) break;
      if (!terms_.empty() && terms_.back().stride == term.stride) {
        terms_.back().most += term.most;
      } else {
        terms_.push_back(term);
      }
    }
  }

  /// Whether the terms can add up to something from `low` to `high`.
  Overlap reaches(int64_t low, int64_t high, std::size_t first = 0) {
    if (first == terms_.size()) return low <= 0 && high >= 0 ? Overlap::yes : Overlap::no;
    if (high < 0) return Overlap::no;
    if (--steps_left_ < 0) return Overlap::undecided;

    const Term term = terms_[first];
    int64_t rest = 0;
    int64_t divisor = term.stride;
    for (std::size_t i = first + 1; i < terms_.size(); ++i) {
      rest += terms_[i].stride * terms_[i].most;
      divisor = std::gcd(divisor, terms_[i].stride);
    }
    if (high / divisor * divisor < low) return Overlap::no;

    const int64_t most = std::min(term.most, high / term.stride);
    for (int64_t times = abi::ceil_div(std::max<int64_t>(low - rest, 0), term.stride);
         times <= most; ++times) {
      const Overlap found =
          reaches(low - times * term.stride, high - times * term.stride, first + 1);
      if (found != Overlap::no) return found;
    }
    return Overlap::no;
  }

 private:
  Terms terms_;
  int64_t steps_left_ = 1 << 22;
};

int64_t address_of(const void* data) { return reinterpret_cast<std::intptr_t>(data); }

}  // namespace

Overlap overlap(const Matrix& first, const void* first_data, const Matrix& second,
                const void* second_data) {
  const Span one = span_of(first);
  const Span two = span_of(second);
  // From the first's lowest byte up to the second's highest.
  const int64_t distance =
      address_of(second_data) - address_of(first_data) + two.end - 1 - one.begin;
  if (distance < 0 || distance > (one.end - one.begin) + (two.end - two.begin) - 2)
    return Overlap::no;

  Terms terms = axes_of(first);
  for (const Term axis : axes_of(second)) terms.push_back(axis);
  const int64_t within_elements = bytes_of(first.type) + bytes_of(second.type) - 2;
  return Search{terms}.reaches(distance - within_elements, distance);
}

Overlap self_overlap(const Matrix& matrix) {
  if (matrix.shape.batch == 1 && (matrix.row_major() || matrix.column_major())) return Overlap::no;

  // Two elements differ first along some axis: by 1 or more there, and by anything along the rest.
  const Terms axes = axes_of(matrix);
  for (std::size_t first = 0; first < axes.size(); ++first) {
    Terms terms{{axes[first].stride, axes[first].most - 1}};
    int64_t target = -axes[first].stride;
    for (std::size_t i = first + 1; i < axes.size(); ++i) {
      terms.push_back({axes[i].stride, 2 * axes[i].most});
      target += axes[i].stride * axes[i].most;
    }
    const Overlap found = Search{terms}.reaches(target, target);
    if (found != Overlap::no) return found;
  }
  return Overlap::no;
}

}  // namespace heddle::detail
