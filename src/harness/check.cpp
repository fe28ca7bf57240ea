#include "harness/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "harness/reference.hpp"
#include "harness/written.hpp"

namespace heddle::harness {
namespace {

using detail::Outcome;
using detail::Sink;
using std::int64_t;

constexpr int64_t kMultiplyAdds = 1 << 27;  // What one check spends, if kPart allows.
constexpr int64_t kMaxElements = 1 << 19;
constexpr int64_t kPart = 64;      // One row and column in so many, so no large tile is missed.
constexpr int64_t kStretch = 512;  // Of the rows or columns that are reduced, at a time.

struct Sample {
  Indices batches;
  Indices rows;
  Indices columns;
};

Sample sample_of(Shape shape, int64_t k) {
  const int64_t elements =
      std::clamp<int64_t>(kMultiplyAdds / std::max<int64_t>(k, 1), 1, kMaxElements);
  const int64_t size = shape.rows * shape.columns;
  Indices batches = sample_indices(
      shape.batch, size > kPart * kPart ? shape.batch : std::max<int64_t>(elements / size, 8));
  const int64_t each = elements / std::ssize(batches);
  Indices rows = sample_indices(
      shape.rows, std::max({static_cast<int64_t>(std::sqrt(each)), each / shape.columns,
                            abi::ceil_div(shape.rows, kPart)}));
  Indices columns = sample_indices(
      shape.columns, std::max(each / std::ssize(rows), abi::ceil_div(shape.columns, kPart)));
  return {std::move(batches), std::move(rows), std::move(columns)};
}

/// All of an axis, a stretch at a time.
std::vector<Indices> stretches(int64_t extent) {
  std::vector<Indices> all;
  for (int64_t first = 0; first < extent; first += kStretch) {
    Indices& stretch = all.emplace_back(std::min(kStretch, extent - first));
    std::iota(stretch.begin(), stretch.end(), first);
  }
  return all;
}

/// Holds what one call wrote against the reference.
class Checker {
 public:
  Checker(Operands& operands, int set)
      : operands_(operands), problem_(operands.problem), set_(set) {}

  void check(const Outcome& outcome, std::string name) {
    const Buffer& buffer =
        outcome.target ? buffer_of(*outcome.target, operands_, set_) : operands_.d;
    Written written{std::move(name), buffer, set_};
    if (fails(written.check_outside())) return;
    const auto [rows, columns, batch] = written.shape();
    if (std::min({rows, columns, batch}) == 0) return;
    outcome.sink == Sink::store ? check_matrix(outcome, written)
                                : check_reduction(outcome, written);
  }

  [[nodiscard]] Verdict verdict() const {
    Verdict verdict = verdict_;
    verdict.error =
        verdict.bounded > 0 ? std::sqrt(squares_ / static_cast<double>(verdict.bounded)) : 0;
    return verdict;
  }

 private:
  [[nodiscard]] bool has_groups_of_rows() const {
    return problem_.groups && problem_.groups->of == Groups::Of::rows;
  }

  bool fails(const std::string& fault) {
    if (!fault.empty()) verdict_.fault = fault;
    return !fault.empty();
  }

  bool holds(Written& written, int64_t batch, int64_t row, int64_t column, Interval expected) {
    if (fails(written.check(batch, row, column, expected))) return false;
    if (std::isfinite(expected.high - expected.low)) {
      squares_ += std::pow(written.at(batch, row, column) - expected.middle(), 2);
      ++verdict_.bounded;
    } else {
      ++verdict_.unbounded;
    }
    return true;
  }

  void check_matrix(const Outcome& outcome, Written& written) {
    const Sample sample = sample_of(problem_.d.shape, problem_.a.shape.columns);
    if (problem_.groups && has_groups_of_rows()) {
      check_groups(outcome, written, sample, *problem_.groups);
      return;
    }
    for (const int64_t batch : sample.batches) {
      if (!check_patch(outcome.value.get(), written, batch, {batch, sample.rows, sample.columns}))
        return;
    }
  }

  /// Each group's first and last rows are sampled too, and so are those of the zeros that follow.
  void check_groups(const Outcome& outcome, Written& written, const Sample& sample,
                    const GroupLayout& groups) {
    const int64_t m = problem_.d.shape.rows;
    const int64_t count = std::ssize(groups.ends);
    for (int64_t group = 0; group <= count; ++group) {
      const auto [begin, end] =
          group < count ? groups.range(group, m) : std::pair{groups.range(count - 1, m).second, m};
      if (begin == end) continue;
      Indices rows{std::ranges::lower_bound(sample.rows, begin + 1),
                   std::ranges::lower_bound(sample.rows, std::max(begin + 1, end - 1))};
      rows.insert(rows.end(), {begin, end - 1});
      if (!check_patch(group < count ? outcome.value.get() : nullptr, written, 0,
                       {group, rows, sample.columns}))
        return;
    }
  }

  /// With no `value`, it must be zeros.
  bool check_patch(const detail::Term* value, Written& written, int64_t batch, const Patch& patch) {
    Reference reference{operands_, set_, patch};
    const std::vector<Interval> expected =
        value != nullptr ? reference.of(*value) : std::vector(patch.size(), Interval{0, 0});
    for (std::size_t i = 0; i < patch.size(); ++i) {
      if (!holds(written, batch, patch.row(i), patch.column(i), expected[i])) return false;
    }
    return true;
  }

  void check_reduction(const Outcome& outcome, Written& written) {
    const auto [rows, columns, groups] = written.shape();
    const auto [m, n, batch] = problem_.d.shape;
    const int64_t products =
        has_groups_of_rows() && outcome.sink != Sink::sums_of_a ? problem_.b.shape.batch : batch;
    const int64_t members = groups == products ? 1 : products;
    const int64_t terms = detail::sums_operand(outcome.sink) ? 1
                          : outcome.sink == Sink::row_sums   ? n
                                                             : m;
    const int64_t each =
        std::max<int64_t>(problem_.a.shape.columns, kMultiplyAdds / kMaxElements) * terms;
    const Indices matrices = sample_indices(groups, 8);
    const Indices places = sample_indices(
        rows * columns, kMultiplyAdds / (each + 1) / (members + 1) / std::ssize(matrices));

    for (const int64_t group : matrices) {
      std::vector reductions(places.size(), Reduction{outcome.sink == Sink::largest,
                                                      detail::info(problem_.d.type).sum});
      for (int64_t member = 0; member < members; ++member)
        add_terms(reductions, outcome, group + member, places);
      for (std::size_t i = 0; i < places.size(); ++i) {
        if (!holds(written, group, places[i] / columns, places[i] % columns,
                   reductions[i].result()))
          return;
      }
    }
  }

  /// One matrix's terms, to the reductions at some places of a vector.
  void add_terms(std::vector<Reduction>& reductions, const Outcome& outcome, int64_t batch,
                 const Indices& places) {
    const Sink sink = outcome.sink;
    if (detail::sums_operand(sink)) {
      add_operand(reductions, sink, batch, places);
      return;
    }
    const Shape shape = problem_.d.shape;
    const auto [begin, end] = range_of(problem_, Groups::Of::rows, batch);
    for (const Indices& rows :
         detail::joins_rows(sink) ? stretches(shape.rows) : std::vector(1, places)) {
      for (const Indices& columns :
           detail::joins_columns(sink) ? stretches(shape.columns) : std::vector(1, places)) {
        const Patch patch{batch, rows, columns};
        Reference reference{operands_, set_, patch};
        const std::vector<Interval>& terms = reference.of(*outcome.value);
        for (std::size_t i = 0; i < terms.size(); ++i) {
          if (patch.row(i) >= begin && patch.row(i) < end)
            reductions[place_of(sink, i, columns.size())].add(terms[i]);
        }
      }
    }
  }

  /// Which reduction takes a patch's term.
  static std::size_t place_of(Sink sink, std::size_t term, std::size_t columns) {
    return sink == Sink::largest ? 0 : sink == Sink::row_sums ? term / columns : term % columns;
  }

  void add_operand(std::vector<Reduction>& reductions, Sink sink, int64_t batch,
                   const Indices& places) const {
    const Factor a = Factor::a(operands_, set_);
    const Factor b = Factor::b(operands_, set_);
    const auto [begin, end] = range_of(problem_, Groups::Of::k, batch);
    for (std::size_t i = 0; i < places.size(); ++i) {
      for (int64_t k = begin; k < end; ++k) {
        const double term =
            sink == Sink::sums_of_a ? a.stored(batch, places[i], k) : b.stored(batch, k, places[i]);
        reductions[i].add({term, term});
      }
    }
  }

  Operands& operands_;
  const Case& problem_;
  int set_;
  Verdict verdict_;
  double squares_ = 0;
};

}  // namespace

Indices sample_indices(int64_t extent, int64_t count) {
  if (extent == 0) return {};
  count = std::clamp<int64_t>(count, 1, extent);
  std::mt19937_64 random(extent);
  std::set<int64_t> indices{0, extent - 1};
  for (int64_t i = 0; i < count; ++i) {
    indices.insert(
        std::uniform_int_distribution{i * extent / count, (i + 1) * extent / count - 1}(random));
  }
  return {indices.begin(), indices.end()};
}

Verdict check(Operands& operands, int set) {
  operands.stream.synchronize();
  Epilogue results = operands.complete({}, set).epilogue;
  if (std::ranges::all_of(
          results, [](const Result& it) { return detail::outcome_of(it).target.has_value(); }))
    results.emplace_back(acc());

  Checker checker{operands, set};
  int outputs = 0;
  for (const Result& result : results) {
    const Outcome& outcome = detail::outcome_of(result);
    checker.check(outcome, outcome.target ? fmt::format("epilogue output {}", ++outputs) : "D");
    if (!checker.verdict().fault.empty()) break;
  }
  return checker.verdict();
}

}  // namespace heddle::harness
