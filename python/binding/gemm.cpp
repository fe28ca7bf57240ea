// gemm, grouped_gemm, prepare and candidates.

#include <nanobind/stl/vector.h>

#include "core/types.hpp"
#include "python/binding/epilogue.hpp"
#include "python/binding/keywords.hpp"
#include "python/binding/module.hpp"
#include "python/binding/operands.hpp"
#include "python/binding/signals.hpp"

namespace heddle::python {
namespace {

Type usual_result(Type a, Type b, bool is_scaled) {
  if (a == Type::i8 && b == Type::i8) return is_scaled ? Type::f32 : Type::i32;
  const Type wider = bits(a) >= bits(b) ? a : b;
  return bits(wider) <= 8 ? Type::bf16 : detail::stored_as(wider);
}

/// A checked product, which is one call of the library or, for tangled batch axes, several.
class Product {
 public:
  Product(nb::handle a, nb::handle b, const Keywords& keywords)
      : keywords_(keywords),
        options_(keywords.options),
        epilogue_(outputs_of(keywords.bias, keywords.activation, keywords.epilogue)),
        call_(nb::isinstance<Weights>(a) ? Call{b, "b"} : Call{a, "a"}),
        given_a_(take_operand(call_, a, "a")),
        given_b_(take_operand(call_, b, "b")),
        frame_(keywords.ends ? frame_of_groups() : frame_of_matrices()),
        shape_(frame_.shape()) {
    if (options_.groups && options_.groups->of == Groups::Of::rows) shape_.erase(shape_.begin());
    if (given_b_.rank() == 1) given_b_.add_axis(0);
    a_ = &frame_.add_matrices(given_a_, Frame::Rows::of_result);
    b_ = &frame_.add_matrices(given_b_, Frame::Rows::its_own);
    if (keywords.c) c_ = &frame_.add_like_result(call_.take(keywords.c, "c"));
    scale_a_ = take_scales(call_, frame_, keywords.scale_a, "scale_a", GemmOperand::a);
    scale_b_ = take_scales(call_, frame_, keywords.scale_b, "scale_b", GemmOperand::b);
    epilogue_.take_arrays(call_, frame_, shape_);
    if (keywords.signals) options_.signals = take_signals(call_, keywords.signals);
    options_.scratch.allocator = call_.allocator();
  }

  nb::object run() {
    const std::optional<Call::Made> made =
        keywords_.out ? std::nullopt : std::optional{call_.make(shape_, element(), "the result")};
    complete(made ? made->array : take_out());
    call_.run([&](Stream& stream) {
      const std::int64_t calls = frame_.calls();
      // If any call is refused, none has written.
      for (std::int64_t call = 1; call < calls; ++call) invoke(call, prepare);
      for (std::int64_t call = 0; call < calls; ++call) {
        invoke(call, [&](const auto& a, const auto& b, const auto& d, const auto& options) {
          gemm(a, b, d, stream, options);
        });
      }
    });
    return made ? call_.result(*made) : nb::borrow(keywords_.out);
  }

  /// For `prepare` and `candidates`, which need no memory for the result.
  auto ask(const auto& question) {
    complete(keywords_.out ? take_out()
                           : Array{"the result", nullptr, &element(), shape_,
                                   packed_strides(shape_), call_.device(), true});
    const nb::gil_scoped_release released;
    return invoke(0, question);
  }

 private:
  /// Of the result.
  [[nodiscard]] std::optional<std::int64_t> columns() const {
    const Array& a = given_a_;
    const Array& b = given_b_;
    if (a.columns() != (b.rank() == 1 ? b.columns() : b.rows())) {
      refuse("a has shape {} and b has shape {}, but a's columns must equal b's rows",
             text(a.shape), text(b.shape));
    }
    if (!epilogue_.halves_b()) return b.rank() == 1 ? std::nullopt : std::optional{b.columns()};
    if (b.rank() == 1 || b.columns() % 2 != 0)
      refuse("b has shape {}, but for acc_up its columns must be [gate | up]", text(b.shape));
    return b.columns() / 2;
  }

  Frame frame_of_matrices() {
    return {batch_of(given_a_, given_b_),
            given_a_.rank() == 1 ? std::nullopt : std::optional{given_a_.rows()}, columns()};
  }

  Frame frame_of_groups() {
    const Array ends = call_.take(keywords_.ends, "ends");
    ends.require_rank(1, 1);
    given_a_.require_rank(2, 2);
    given_b_.require_rank(2, 3);
    if (ends.element != &Element::of(Type::i32))
      refuse_type("ends is {}, but must be int32", ends.element->name);
    const bool of_rows = given_b_.rank() == 3;
    if (of_rows && given_b_.shape[0] != ends.shape[0])
      refuse("b has {} matrices, but ends has {} groups", given_b_.shape[0], ends.shape[0]);
    options_.groups = Groups{ends.view(), of_rows ? Groups::Of::rows : Groups::Of::k};
    return {ends.shape, given_a_.rows(), columns()};
  }

  [[nodiscard]] const Element& element() const {
    if (keywords_.out_dtype) return Element::called(dtype_name(keywords_.out_dtype), "out_dtype");
    const bool is_scaled =
        scale_a_ != nullptr || scale_b_ != nullptr || a_->has_scales || b_->has_scales;
    return Element::of(usual_result(a_->type(), b_->type(), is_scaled));
  }

  Array take_out() {
    Array out = take_output(call_, keywords_.out, "out", shape_);
    if (keywords_.out_dtype && out.element != &element())
      refuse("out is {}, but out_dtype is {}", out.element->name, element().name);
    return out;
  }

  /// One tall matrix fills the tiles better than a batch of short ones.
  [[nodiscard]] bool batches_may_be_rows() const {
    const bool scales_follow_rows =
        scale_a_ == nullptr || (scale_a_->columns() == 1 && scale_a_->rows() == 1) ||
        std::equal(a_->shape.begin(), a_->shape.end() - 1, scale_a_->shape.begin());
    return scales_follow_rows && !keywords_.ends && !keywords_.signals && !epilogue_.sums_b();
  }

  void complete(Array d) {
    d_ = &frame_.add_like_result(std::move(d));
    frame_.join(batches_may_be_rows());
    if (keywords_.signals && frame_.calls() != 1)
      refuse("signals need batch axes that can be joined into one; make the arrays contiguous");
  }

  /// The library broadcasts only its batch.
  [[nodiscard]] ConstView whole_c(std::int64_t call) const {
    const View c = frame_.view(*c_, call);
    const auto [row, column, batch] = c.strides();
    return {c.data(),
            c.type(),
            {frame_.rows(), frame_.columns(), c.shape().batch},
            {c_->rows() == 1 ? 0 : row, c_->columns() == 1 ? 0 : column, batch},
            c.device()};
  }

  template <class Function>
  std::invoke_result_t<Function, ConstView, ConstView, View, GemmOptions> invoke(
      std::int64_t call, const Function& function) {
    const bool tf32 = keywords_.tf32;
    if (c_ != nullptr) options_.c = whole_c(call);
    options_.scale_a = scales_for(*a_, scale_a_, GemmOperand::a, frame_, call);
    options_.scale_b = scales_for(*b_, scale_b_, GemmOperand::b, frame_, call);
    options_.epilogue = epilogue_.lowered(frame_, call, tf32);
    return function(operand_view(*a_, frame_, call, tf32), operand_view(*b_, frame_, call, tf32),
                    frame_.view(*d_, call), options_);
  }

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

void define_plans(nb::module_& module) {
  nb::class_<Plan>(module, "Plan", "How a call runs.")
      .def_ro("provider", &Plan::provider)
      .def_prop_ro("config", [](const Plan& plan) { return plan.config.text(); })
      .def_ro("grid", &Plan::grid)
      .def_ro("scratch_bytes", &Plan::scratch_bytes)
      .def_ro("tuned", &Plan::tuned)
      .def_ro("tile_m", &Plan::tile_m)
      .def_ro("tile_n", &Plan::tile_n)
      .def("__repr__", [](const Plan& plan) {
        return fmt::format("<Plan by {}: {}>", plan.provider, plan.config.text());
      });
  module.def(
      "prepare",
      [](nb::handle a, nb::handle b, const nb::kwargs& given) {
        return Product{a, b, Keywords{given}}.ask(prepare);
      },
      argument("a"), argument("b"), nb::arg("options"),
      "Plans, compiles and loads a call, and runs nothing. It takes gemm's arguments, and `ends`.");
  module.def(
      "candidates",
      [](nb::handle a, nb::handle b, const nb::kwargs& given) {
        std::vector<std::string> texts;
        for (const Config& config : Product{a, b, Keywords{given}}.ask(candidates))
          texts.push_back(config.text());
        return texts;
      },
      argument("a"), argument("b"), nb::arg("options"),
      "The configurations that can run a call, the planner's first.");
}

}  // namespace

void define_products(nb::module_& module) {
  module.def(
      "gemm",
      [](nb::handle a, nb::handle b, const nb::kwargs& given) {
        const Keywords keywords{given};
        if (keywords.ends) refuse_type("gemm has no argument 'ends'; use grouped_gemm");
        return Product{a, b, keywords}.run();
      },
      argument("a"), argument("b"), nb::arg("options"),
      R"(epilogue(activation(alpha * a @ b + beta * c + bias)), with the shapes of numpy.matmul.

The options are out, out_dtype, alpha, beta, c, bias, activation, epilogue, scale_a, scale_b,
tf32, fast_accumulation, sparse, batch_invariant, split_k, config, max_sms, scratch_limit,
provider and signals.)");
  module.def(
      "grouped_gemm",
      [](nb::handle a, nb::handle b, nb::handle ends, const nb::kwargs& given) {
        Keywords keywords{given};
        keywords.ends = ends;
        return Product{a, b, keywords}.run();
      },
      argument("a"), argument("b"), argument("ends"), nb::arg("options"),
      R"(A gemm in groups, where `ends` has each one's end as int32 on the device.

With b of (groups, k, n) they cut the rows of a. With b of (k, n) they cut k, and the result is
(groups, m, n).)");
  define_plans(module);
}

}  // namespace heddle::python
