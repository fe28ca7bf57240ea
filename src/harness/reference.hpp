#pragma once

#include <map>
#include <vector>

#include "core/term.hpp"
#include "core/types.hpp"
#include "harness/interval.hpp"
#include "harness/operands.hpp"

namespace heddle::harness {

using Indices = std::vector<std::int64_t>;

/// Some rows of one matrix of D, crossed with some columns.
struct Patch {
  std::int64_t batch;  // Or group.
  Indices rows;
  Indices columns;

  [[nodiscard]] std::size_t size() const { return rows.size() * columns.size(); }
  /// Of its i-th element, counted row by row.
  [[nodiscard]] std::int64_t row(std::size_t i) const { return rows[i / columns.size()]; }
  [[nodiscard]] std::int64_t column(std::size_t i) const { return columns[i % columns.size()]; }
};

/// The buffer among an epilogue's inputs, its outputs and D, that a view is of.
Buffer& buffer_of(const ConstView& view, Operands& operands, int set);

/// A or B, with its scales.
struct Factor {
  static Factor a(const Operands& operands, int set);
  static Factor b(const Operands& operands, int set);

  [[nodiscard]] double scale(std::int64_t batch, std::int64_t row, std::int64_t column) const;
  /// As it is multiplied,
  [[nodiscard]] double number(std::int64_t batch, std::int64_t row, std::int64_t column) const {
    return unpacked(values->number(set, batch, row, column), batch, row, column) *
           scale(batch, row, column);
  }
  /// and as it is added up.
  [[nodiscard]] double stored(std::int64_t batch, std::int64_t row, std::int64_t column) const {
    return unpacked(values->stored(set, batch, row, column), batch, row, column) *
           scale(batch, row, column);
  }

  const Buffer* values;
  const Buffer* scales;  // Or null.
  ScaleBlock block;
  int set;
  const PackLayout* packing = nullptr;
  const Buffer* zero_points = nullptr;

 private:
  /// Less its zero point, or 0 if it is pruned.
  [[nodiscard]] double unpacked(double given, std::int64_t batch, std::int64_t row,
                                std::int64_t column) const;
};

/// What expressions may be on a patch. It works in f64, from the user's own terms.
class Reference {
 public:
  Reference(Operands& operands, int set, const Patch& patch)
      : operands_(operands), set_(set), patch_(patch) {}

  /// For each element of the patch.
  const std::vector<Interval>& of(const detail::Term& term);

 private:
  [[nodiscard]] std::vector<Interval> sums(const detail::Term& term) const;
  [[nodiscard]] std::vector<Interval> loaded(const detail::Term& term) const;
  std::vector<Interval> operated(const detail::Term& term);

  Operands& operands_;
  int set_;
  const Patch& patch_;
  Type type_ = detail::info(operands_.problem.d.type).sum;
  std::map<const detail::Term*, std::vector<Interval>> known_;
  std::array<std::vector<Interval>, 2> halves_;
};

}  // namespace heddle::harness
