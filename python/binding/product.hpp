#pragma once

#include <functional>

#include "python/binding/epilogue.hpp"
#include "python/binding/keywords.hpp"
#include "python/binding/operands.hpp"

namespace heddle::python {

/// A checked product, which is one call of the library or, for tangled batch axes, several.
class Product {
 public:
  using Enqueue = std::function<void(const ConstView& a, const ConstView& b, const View& d,
                                     Stream& stream, const GemmOptions& options)>;
  /// Across ranks: the result's rows, given a's.
  using Rows = std::function<std::int64_t(std::int64_t)>;

  Product(nb::handle a, nb::handle b, const Keywords& keywords, const Rows& rows = {});

  Call& call() { return call_; }
  nb::object run(const Enqueue& enqueue);
  /// For `prepare` and `candidates`, which need no memory for the result.
  auto ask(const auto& question) {
    complete(keywords_.out ? take_out() : absent_result());
    const nb::gil_scoped_release released;
    const auto [a, b, d] = views_for(0);
    return question(a, b, d, options_);
  }

 private:
  struct Views {
    ConstView a;
    ConstView b;
    View d;
  };

  /// Of the result.
  [[nodiscard]] std::optional<std::int64_t> columns() const;
  [[nodiscard]] const Element& element() const;
  Frame frame_of_matrices();
  Frame frame_of_groups();
  Frame frame_across_ranks(const Rows& rows);
  Array take_out();
  [[nodiscard]] Array absent_result() const;
  [[nodiscard]] bool batches_may_be_rows() const;
  void complete(Array d);
  [[nodiscard]] ConstView whole_c(std::int64_t call) const;
  /// It sets the options for that call too.
  Views views_for(std::int64_t call);

  const Keywords& keywords_;
  GemmOptions options_;
  FramedEpilogue epilogue_;
  Call call_;
  Array given_a_;
  Array given_b_;
  Frame frame_;
  Dims shape_;
  // In the frame.
  const Array* a_ = nullptr;
  const Array* b_ = nullptr;
  const Array* c_ = nullptr;
  const Array* d_ = nullptr;
  const Array* scale_a_ = nullptr;
  const Array* scale_b_ = nullptr;
};

}  // namespace heddle::python
