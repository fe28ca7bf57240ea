#include "core/matrix.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/access.hpp"
#include "core/error.hpp"
#include "core/types.hpp"

namespace heddle::detail {
namespace {

/// More than any address space holds, and small enough that sums of a few spans cannot overflow.
constexpr double kMaxSpanBytes = 0x1p57;

/// Nothing steps along an axis of one element, so its stride is free: choose one that makes the
/// matrix row- or column-major, and as well aligned as can be.
Strides normal_strides(Shape shape, Strides strides) {
  const auto past = [](std::int64_t length) { return abi::round_up(length, kMaxAlignment); };
  if (shape.batch == 1) strides.batch = 0;
  if (shape.rows == 1 && (shape.columns == 1 || strides.column == 1)) {
    return {past(shape.columns), 1, strides.batch};
  }
  if (shape.rows == 1) return {1, strides.column, strides.batch};
  if (shape.columns == 1 && strides.row == 1) return {1, past(shape.rows), strides.batch};
  if (shape.columns == 1) return {strides.row, 1, strides.batch};
  return strides;
}

double reach(std::int64_t extent, std::int64_t stride) {
  return static_cast<double>(extent - 1) * std::abs(static_cast<double>(stride));
}

}  // namespace

std::int64_t leading_dimension(std::optional<std::int64_t> given, std::int64_t length,
                               const char* line) {
  if (given && *given < length) {
    refuse("the leading dimension is {}, less than the {} elements of a {}", *given, length, line);
  }
  return given.value_or(length);
}

Matrix describe(const ConstView& view, std::string_view what) {
  const Matrix matrix = describe_any(view, what);
  if (bits(matrix.type) == 4) {
    fail(ErrorCode::unsupported, "{} is {}, which only pack_weights takes", what,
         name(matrix.type));
  }
  return matrix;
}

Matrix describe_any(const ConstView& view, std::string_view what) {
  if (Access::state(view) != nullptr)
    refuse("{} is packed weights, which only A and B may be", what);
  const Shape shape = view.shape();
  const Strides strides = view.strides();
  if (static_cast<std::size_t>(view.type()) >= kTypes.size()) {
    refuse("{} has type {}, which is not a heddle::Type", what, static_cast<int>(view.type()));
  }
  if (std::min({shape.rows, shape.columns, shape.batch}) < 0 ||
      std::max({shape.rows, shape.columns, shape.batch}) > kMaxExtent) {
    refuse("{} is {} x {} with batch {}; each must be from 0 to {}", what, shape.rows,
           shape.columns, shape.batch, kMaxExtent);
  }

  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(view.data()) | kMaxAlignment;
  Matrix matrix{shape, {shape.columns, 1, 0}, view.type(), kMaxAlignment};
  if (matrix.empty()) return matrix;
  matrix.alignment = static_cast<int>(address & -address);

  const std::int64_t element_bytes = bytes_of(view.type());
  if (matrix.alignment < element_bytes) {
    refuse("{} is at {}, which is not aligned to its {}-byte elements", what, view.data(),
           element_bytes);
  }
  const double span = static_cast<double>(element_bytes) *
                      (reach(shape.rows, strides.row) + reach(shape.columns, strides.column) +
                       reach(shape.batch, strides.batch));
  if (span >= kMaxSpanBytes)
    refuse("{} spans {:.3g} bytes, more than any memory holds", what, span);

  matrix.strides = normal_strides(shape, strides);
  if (matrix.strides.batch == 0) matrix.shape.batch = 1;
  return matrix;
}

abi::u32 whole_piece_bytes(const Matrix& lines) {
  if (lines.strides.column != 1) return bytes_of(lines.type);
  const std::int64_t elements =
      std::gcd(std::gcd(lines.strides.row, lines.strides.batch), lines.shape.columns);
  return std::gcd(std::gcd(bytes_of(lines.type, elements), lines.alignment), 16);
}

Span span_of(const Matrix& matrix) {
  const auto [rows, columns, batch] = matrix.shape;
  Span span{0, 1};
  for (const std::int64_t last :
       {(rows - 1) * matrix.strides.row, (columns - 1) * matrix.strides.column,
        (batch - 1) * matrix.strides.batch}) {
    (last < 0 ? span.begin : span.end) += last;
  }
  return {-bytes_of(matrix.type, -span.begin), bytes_of(matrix.type, span.end)};
}

}  // namespace heddle::detail
