#include "ops/tensors.hpp"

#include <vector>

#include "core/error.hpp"
#include "core/overlap.hpp"
#include "runtime/registry.hpp"

namespace heddle::detail {
namespace {

/// The view as m x n, m x 1, 1 x n or 1 x 1, for the D that it belongs to.
ConstView oriented(const ConstView& view, Per per, std::string_view what, const View& d) {
  const auto [m, n, batch] = d.shape();
  const auto [rows, columns, count] = view.shape();
  const std::int64_t wanted_rows = by_row(per) ? m : 1;
  const std::int64_t wanted_columns = by_column(per) ? n : 1;
  check_device(view, what, d);
  check_batch(view.shape(), what, d.shape());
  if (rows == wanted_rows && columns == wanted_columns) return view;
  if (per != Per::element && rows == wanted_columns && columns == wanted_rows)
    return view.transposed();

  constexpr std::array kParts{"element", "row", "column", "matrix"};
  refuse("{} is {} x {}, but must be {} x {}: it has one value for each {} of D, which is {} x {}",
         what, rows, columns, wanted_rows, wanted_columns, kParts.at(static_cast<std::size_t>(per)),
         m, n);
}

}  // namespace

std::string names_of_types(const std::function<bool(const TypeInfo&)>& wanted) {
  std::vector<std::string_view> names;
  for (const TypeInfo& type : kTypes) {
    if (wanted(type)) names.push_back(type.name);
  }
  const std::string last{names.back()};
  names.pop_back();
  return names.empty() ? last : fmt::format("{} or {}", fmt::join(names, ", "), last);
}

void check_batch(const Shape& tensor, std::string_view what, const Shape& d) {
  if (tensor.batch != d.batch && tensor.batch != 1) {
    refuse("{} has batch {}, but must have D's {}, or 1 to be broadcast", what, tensor.batch,
           d.batch);
  }
}

void check_device(const ConstView& view, std::string_view what, const View& d) {
  if (view.data() != nullptr && d.data() != nullptr)
    check_together(what, view.device(), "D", d.device());
}

void check_like_d(Type type, std::string_view what, Type d) {
  const auto suits = [&](const TypeInfo& it) { return it.output && it.sum == info(d).sum; };
  if (!suits(info(type))) {
    fail(ErrorCode::unsupported, "{} is {}, but with a D of {} it must be {}", what, name(type),
         name(d), names_of_types(suits));
  }
}

Matrix describe_written(const ConstView& view, std::string_view what) {
  const Matrix matrix = describe(view, what);
  const Shape shape = view.shape();
  const Strides strides = view.strides();
  if (!matrix.empty() &&
      (matrix.shape.batch != shape.batch || self_overlap(matrix) != Overlap::no)) {
    refuse("{} overlaps itself: it is {} x {} with batch {}, and its strides are ({}, {}, {})",
           what, shape.rows, shape.columns, shape.batch, strides.row, strides.column,
           strides.batch);
  }
  return matrix;
}

Matrix describe_input(const ConstView& view, Per per, std::string_view what, const View& d) {
  Matrix matrix = describe(oriented(view, per, what, d), what);
  if (d.type() == Type::i32 && !info(matrix.type).integer()) {
    fail(ErrorCode::unsupported, "{} is {}, but with a D of i32 it must be {}", what,
         name(matrix.type), names_of_types(&TypeInfo::integer));
  }
  if (matrix.type == Type::tf32) matrix.type = Type::f32;  // Only the matrix units round it.
  if (!by_row(per)) matrix.strides.row = 0;
  if (!by_column(per)) matrix.strides.column = 0;
  matrix.shape.rows = d.shape().rows;
  matrix.shape.columns = d.shape().columns;
  return matrix;
}

Matrix describe_output(const View& view, Sink sink, std::string_view what, const View& d) {
  if (sink == Sink::store && view.shape().batch != d.shape().batch)
    refuse("{} has batch {}, but must have D's {}", what, view.shape().batch, d.shape().batch);
  const Matrix matrix = describe_written(oriented(view, per_of(sink), what, d), what);
  check_like_d(matrix.type, what, d.type());
  return matrix;
}

}  // namespace heddle::detail
