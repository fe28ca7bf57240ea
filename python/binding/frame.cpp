#include "python/binding/frame.hpp"

#include <numeric>

#include "core/matrix.hpp"

namespace heddle::python {
namespace {

using detail::Per;

std::int64_t step(const Array& array, std::size_t axis) {
  return array.shape[axis] == 1 ? 0 : array.strides[axis];
}

/// The first byte, and the one past the last.
std::pair<std::intptr_t, std::intptr_t> reach_of(const Array& array) {
  auto low = std::bit_cast<std::intptr_t>(array.data);
  if (array.packed || std::ranges::count(array.shape, 0) > 0) return {};
  std::intptr_t high = low + array.element->bytes();
  for (std::size_t axis = 0; axis < array.rank(); ++axis) {
    const std::int64_t far = (array.shape[axis] - 1) * array.strides[axis] * array.element->bytes();
    (far < 0 ? low : high) += far;
  }
  return {low, high};
}

/// Whether each axis steps over all those with shorter strides.
bool is_nested(const Array& array) {
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t axis = 0; axis < array.rank(); ++axis) {
    if (array.shape[axis] == 0) return true;
    if (array.shape[axis] > 1) axes.emplace_back(std::abs(array.strides[axis]), array.shape[axis]);
  }
  std::ranges::sort(axes);
  std::int64_t covered = 0;
  return std::ranges::all_of(axes, [&](const auto& axis) {
    return axis.first > std::exchange(covered, covered + axis.first * (axis.second - 1));
  });
}

/// The library itself refuses an array that is written, and is also an operand or written twice.
bool are_apart_or_same(const Array& x, const Array& y) {
  const auto [x_low, x_high] = reach_of(x);
  const auto [y_low, y_high] = reach_of(y);
  return x_high <= y_low || y_high <= x_low ||
         (x.data == y.data && x.element == y.element && x.shape == y.shape &&
          x.strides == y.strides);
}

}  // namespace

Dims batch_of(const Array& a, const Array& b) {
  const auto size = [](const Array& it, std::size_t place) {
    return place <= it.rank() ? it.shape[it.rank() - place] : 1;
  };
  Dims batch;
  for (std::size_t place = std::max(a.rank(), b.rank()); place > 2; --place) {
    const std::int64_t x = size(a, place);
    const std::int64_t y = size(b, place);
    if (x != y && x != 1 && y != 1) {
      refuse("a has shape {} and b has shape {}, whose batch axes do not broadcast", text(a.shape),
             text(b.shape));
    }
    batch.push_back(x == 1 ? y : x);
  }
  return batch;
}

Frame::Frame(Dims batch, std::optional<std::int64_t> rows, std::optional<std::int64_t> columns)
    : sizes_(std::move(batch)), has_rows_(rows), has_columns_(columns) {
  sizes_.push_back(rows.value_or(1));
  sizes_.push_back(columns.value_or(1));
}

Dims Frame::shape() const {
  Dims shape = sizes_;
  if (!has_rows_) shape.erase(shape.end() - 2);
  if (!has_columns_) shape.pop_back();
  return shape;
}

const Array& Frame::add(Array array, const Dims& given, Rows rows, std::size_t unchecked,
                        std::string_view form) {
  while (array.rank() < sizes_.size()) array.add_axis(array.rank());
  while (array.rank() > sizes_.size() && array.shape.front() == 1) {
    array.shape.erase(array.shape.begin());
    array.strides.erase(array.strides.begin());
  }
  const auto fits = [](std::int64_t size, std::int64_t full) { return size == 1 || size == full; };
  if (array.rank() > sizes_.size() ||
      !std::equal(array.shape.begin(), array.shape.end() - unchecked, sizes_.begin(), fits)) {
    refuse("{} has shape {}, which does not broadcast to {}the result's {}", array.name,
           text(given), form, text(shape()));
  }
  return members_.emplace_back(Member{std::move(array), rows}).array;
}

const Array& Frame::add_matrices(Array array, Rows rows) {
  const Dims given = array.shape;
  return add(std::move(array), given, rows, 2, "a matrix for each of ");
}

const Array& Frame::add_like_result(Array array) {
  const Dims given = array.shape;
  if (!has_columns_ || given.empty()) array.add_axis(0);
  if (!has_rows_) array.add_axis(1);
  return add(std::move(array), given, Rows::of_result, 0, "");
}

const Array& Frame::add_vectors(Array array, Per per) {
  const Dims given = array.shape;
  if (per != Per::column || given.empty()) array.add_axis(0);
  if (per != Per::row) array.add_axis(1);
  return add(std::move(array), given, per == Per::row ? Rows::of_result : Rows::its_own, 0,
             per == Per::row      ? "a value for each row of "
             : per == Per::column ? "a value for each column of "
                                  : "a value for each matrix of ");
}

bool Frame::has_axes(const Member& member, std::size_t axis) const {
  return member.rows == Rows::of_result || axis + 3 < sizes_.size();
}

bool Frame::can_join(const Member& member, std::size_t axis) const {
  const Array& it = member.array;
  if (!has_axes(member, axis)) return it.shape[axis] == 1;
  if (it.packed) return axis + 3 < sizes_.size() && it.shape[axis + 1] == 1;
  const std::int64_t outer = sizes_[axis];
  const std::int64_t inner = sizes_[axis + 1];
  // A reduction over one axis is none over both.
  const bool whole = it.shape[axis] == outer && it.shape[axis + 1] == inner;
  const bool over_batches = axis + 3 < sizes_.size() && it.shape[axis] * it.shape[axis + 1] == 1;
  if (it.written && !whole && !over_batches) return false;
  return inner == 1 || outer * inner == 0 || step(it, axis) == step(it, axis + 1) * inner;
}

void Frame::try_to_join(std::size_t axis) {
  const std::int64_t outer = sizes_[axis];
  const std::int64_t inner = sizes_[axis + 1];
  if (outer != 1 &&
      (static_cast<double>(outer) * static_cast<double>(inner) > detail::kMaxExtent ||
       !std::ranges::all_of(members_, [&](const Member& it) { return can_join(it, axis); })))
    return;
  for (Member& member : members_) {
    Array& it = member.array;
    if (outer != 1 && has_axes(member, axis)) {
      it.strides[axis + 1] = step(it, inner == 1 ? axis : axis + 1);
      if (it.shape[axis] != 1 || it.shape[axis + 1] != 1) it.shape[axis + 1] = outer * inner;
    }
    it.shape.erase(it.shape.begin() + axis);
    it.strides.erase(it.strides.begin() + axis);
  }
  sizes_[axis + 1] *= outer;
  sizes_.erase(sizes_.begin() + axis);
}

void Frame::join(bool into_rows) {
  for (std::size_t axis = sizes_.size() - 2; axis-- > 0;) {
    if (into_rows || sizes_[axis] == 1 || axis + 3 < sizes_.size()) try_to_join(axis);
  }
  if (sizes_.size() > 3) check_loops();
}

/// The library sees one call of the loop at a time.
void Frame::check_loops() const {
  for (const auto& [output, rows] : members_) {
    if (!output.written) continue;
    if (!std::equal(sizes_.begin(), sizes_.end() - 3, output.shape.begin())) {
      refuse(
          "{} is reduced over batch axes that cannot be joined into one; make the arrays "
          "contiguous, and reduce over all batch axes or none",
          output.name);
    }
    if (!is_nested(output)) refuse("{} may overlap itself; give a contiguous array", output.name);
    for (const Member& other : members_) {
      if (!are_apart_or_same(output, other.array))
        refuse("{} may overlap {}; give an array of its own", output.name, other.array.name);
    }
  }
}

std::int64_t Frame::calls() const {
  return std::reduce(sizes_.begin(), sizes_.end() - std::min<std::size_t>(sizes_.size(), 3),
                     std::int64_t{1}, std::multiplies{});
}

View Frame::view(const Array& array, Type type, std::int64_t call) const {
  const View first = array.view(type);
  if (call == 0 || array.data == nullptr) return first;
  std::int64_t offset = 0;
  for (std::size_t axis = sizes_.size() - 3; axis-- > 0; call /= sizes_[axis])
    offset += call % sizes_[axis] * step(array, axis);
  return {static_cast<std::byte*>(array.data) + offset * array.element->bytes(), type,
          first.shape(), first.strides(), first.device()};
}

}  // namespace heddle::python
