#pragma once

#include <deque>

#include "core/term.hpp"
#include "python/binding/array.hpp"

namespace heddle::python {

/// The axes of a product: any number of batch axes, rows and columns. The library has one batch
/// axis, so a frame joins those that all of a call's arrays allow, and loops over the rest.
class Frame {
 public:
  /// Whether an array's second axis from the end is the result's rows.
  enum class Rows { of_result, its_own };

  /// A vector for A or B leaves the result without that axis, as in numpy.matmul.
  Frame(Dims batch, std::optional<std::int64_t> rows, std::optional<std::int64_t> columns);

  /// Of the result, until the axes are joined.
  [[nodiscard]] Dims shape() const;

  // Each of these broadcasts an array, and gives a reference that lasts as long as the frame.

  /// Its last two axes are not checked.
  const Array& add_matrices(Array array, Rows rows);
  const Array& add_like_result(Array array);
  /// It has batch axes, and then one for the rows, one for the columns, or none.
  const Array& add_vectors(Array array, detail::Per per);

  void join(bool into_rows);

  [[nodiscard]] std::int64_t calls() const;
  [[nodiscard]] std::int64_t rows() const { return sizes_[sizes_.size() - 2]; }
  [[nodiscard]] std::int64_t columns() const { return sizes_.back(); }
  [[nodiscard]] View view(const Array& array, Type type, std::int64_t call) const;
  [[nodiscard]] View view(const Array& array, std::int64_t call) const {
    return view(array, array.type(), call);
  }

 private:
  struct Member {
    Array array;
    Rows rows;
  };

  const Array& add(Array array, const Dims& given, Rows rows, std::size_t unchecked,
                   std::string_view form);
  [[nodiscard]] bool has_axes(const Member& member, std::size_t axis) const;
  [[nodiscard]] bool can_join(const Member& member, std::size_t axis) const;
  void try_to_join(std::size_t axis);
  void check_loops() const;

  Dims sizes_;
  bool has_rows_;
  bool has_columns_;
  std::deque<Member> members_;
};

/// The batch axes that two operands broadcast to.
Dims batch_of(const Array& a, const Array& b);

}  // namespace heddle::python
