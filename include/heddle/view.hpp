#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>

#include "heddle/device.hpp"
#include "heddle/export.hpp"
#include "heddle/type.hpp"

namespace heddle {

namespace detail {
struct Packed;
}

struct Shape {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t batch = 1;
  bool operator==(const Shape&) const = default;
};

/// In elements: element (r, c) of matrix i is at `r * row + c * column + i * batch`.
struct Strides {
  std::int64_t row = 0;
  std::int64_t column = 0;
  std::int64_t batch = 0;
  bool operator==(const Strides&) const = default;
};

/// A matrix, or a batch of them, in the caller's memory. Operations check the views they are given.
template <class Void>
class BasicView {
 public:
  /// Trusts that `data` is on `device`.
  BasicView(Void* data, Type type, Shape shape, Strides strides, Device device)
      : data_(data), type_(type), shape_(shape), strides_(strides), device_(device) {}
  /// Looks up which device holds `data`.
  BasicView(Void* data, Type type, Shape shape, Strides strides)
      : BasicView(data, type, shape, strides, Device::owning(data)) {}
  /// A writable view can be read.
  template <class Other>
    requires std::is_convertible_v<Other*, Void*>
  BasicView(const BasicView<Other>& other)
      : BasicView(other.data(), other.type(), other.shape(), other.strides(), other.device()) {}

  [[nodiscard]] Void* data() const { return data_; }
  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] Shape shape() const { return shape_; }
  [[nodiscard]] Strides strides() const { return strides_; }
  [[nodiscard]] Device device() const { return device_; }

  [[nodiscard]] BasicView transposed() const {
    return with({shape_.columns, shape_.rows, shape_.batch},
                {strides_.column, strides_.row, strides_.batch});
  }
  /// `count` matrices like this one, `stride` elements apart. A stride of 0 broadcasts an input.
  [[nodiscard]] BasicView batched(std::int64_t count, std::int64_t stride) const {
    return with({shape_.rows, shape_.columns, count}, {strides_.row, strides_.column, stride});
  }

 private:
  friend detail::Access;

  [[nodiscard]] BasicView with(Shape shape, Strides strides) const {
    BasicView other = *this;
    other.shape_ = shape;
    other.strides_ = strides;
    return other;
  }

  Void* data_;
  Type type_;
  Shape shape_;
  Strides strides_;
  Device device_;
  const detail::Packed* state_ = nullptr;  // If it is of PackedWeights.
};

using View = BasicView<void>;
using ConstView = BasicView<const void>;

namespace detail {
template <class T>
using ViewOf = std::conditional_t<std::is_const_v<T>, ConstView, View>;
HEDDLE_API std::int64_t leading_dimension(std::optional<std::int64_t> given, std::int64_t length,
                                          const char* line);
}  // namespace detail

/// Rows are contiguous and `leading` elements apart; by default they follow one another.
template <class T>
detail::ViewOf<T> row_major(T* data, Type type, std::int64_t rows, std::int64_t columns,
                            std::optional<std::int64_t> leading = {}) {
  return {data, type, {rows, columns}, {detail::leading_dimension(leading, columns, "row"), 1}};
}

/// Columns are contiguous and `leading` elements apart; by default they follow one another.
template <class T>
detail::ViewOf<T> column_major(T* data, Type type, std::int64_t rows, std::int64_t columns,
                               std::optional<std::int64_t> leading = {}) {
  return {data, type, {rows, columns}, {1, detail::leading_dimension(leading, rows, "column")}};
}

}  // namespace heddle
