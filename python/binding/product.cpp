#include "python/binding/product.hpp"

#include "core/types.hpp"
#include "python/binding/signals.hpp"

namespace heddle::python {
namespace {

Type usual_result(Type a, Type b, bool is_scaled) {
  if (a == Type::i8 && b == Type::i8) return is_scaled ? Type::f32 : Type::i32;
  const Type wider = bits(a) >= bits(b) ? a : b;
  return bits(wider) <= 8 ? Type::bf16 : detail::stored_as(wider);
}

}  // namespace

Product::Product(nb::handle a, nb::handle b, const Keywords& keywords, const Rows& rows)
    : keywords_(keywords),
      options_(keywords.options),
      epilogue_(outputs_of(keywords.bias, keywords.activation, keywords.epilogue)),
      call_(nb::isinstance<Weights>(a) ? Call{b, "b"} : Call{a, "a"}),
      given_a_(take_operand(call_, a, "a")),
      given_b_(take_operand(call_, b, "b")),
      frame_(rows            ? frame_across_ranks(rows)
             : keywords.ends ? frame_of_groups()
                             : frame_of_matrices()),
      shape_(frame_.shape()) {
  if (options_.groups && options_.groups->of == Groups::Of::rows) shape_.erase(shape_.begin());
  if (given_b_.rank() == 1) given_b_.add_axis(0);
  a_ = &frame_.add_matrices(given_a_, rows ? Frame::Rows::its_own : Frame::Rows::of_result);
  b_ = &frame_.add_matrices(given_b_, Frame::Rows::its_own);
  if (keywords.c) c_ = &frame_.add_like_result(call_.take(keywords.c, "c"));
  scale_a_ = take_scales(call_, frame_, keywords.scale_a, "scale_a", GemmOperand::a);
  scale_b_ = take_scales(call_, frame_, keywords.scale_b, "scale_b", GemmOperand::b);
  epilogue_.take_arrays(call_, frame_, shape_);
  if (keywords.signals) options_.signals = take_signals(call_, keywords.signals);
  options_.scratch.allocator = call_.allocator();
}

nb::object Product::run(const Enqueue& enqueue) {
  const std::optional<Held> made =
      keywords_.out ? std::nullopt : std::optional{call_.make(shape_, element(), "the result")};
  complete(made ? made->array : take_out());
  call_.run([&](Stream& stream) {
    const std::int64_t calls = frame_.calls();
    // If any call is refused, none has written.
    for (std::int64_t call = 1; call < calls; ++call) {
      const auto [a, b, d] = views_for(call);
      prepare(a, b, d, options_);
    }
    for (std::int64_t call = 0; call < calls; ++call) {
      const auto [a, b, d] = views_for(call);
      enqueue(a, b, d, stream, options_);
    }
  });
  return made ? call_.result(*made) : nb::borrow(keywords_.out);
}

std::optional<std::int64_t> Product::columns() const {
  const Array& a = given_a_;
  const Array& b = given_b_;
  if (a.columns() != (b.rank() == 1 ? b.columns() : b.rows())) {
    refuse("a has shape {} and b has shape {}, but a's columns must equal b's rows", text(a.shape),
           text(b.shape));
  }
  if (!epilogue_.halves_b()) return b.rank() == 1 ? std::nullopt : std::optional{b.columns()};
  if (b.rank() == 1 || b.columns() % 2 != 0)
    refuse("b has shape {}, but for acc_up its columns must be [gate | up]", text(b.shape));
  return b.columns() / 2;
}

const Element& Product::element() const {
  if (keywords_.out_dtype) return call_.element(keywords_.out_dtype, "out_dtype");
  const bool is_scaled =
      scale_a_ != nullptr || scale_b_ != nullptr || a_->has_scales || b_->has_scales;
  return Element::of(usual_result(a_->type(), b_->type(), is_scaled));
}

Frame Product::frame_of_matrices() {
  return {batch_of(given_a_, given_b_),
          given_a_.rank() == 1 ? std::nullopt : std::optional{given_a_.rows()}, columns()};
}

Frame Product::frame_of_groups() {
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

Frame Product::frame_across_ranks(const Rows& rows) {
  given_a_.require_rank(2, 2);
  given_b_.require_rank(2, 2);
  return {{}, rows(given_a_.rows()), columns()};
}

Array Product::take_out() {
  Array out = take_output(call_, keywords_.out, "out", shape_);
  if (keywords_.out_dtype && out.element != &element())
    refuse("out is {}, but out_dtype is {}", out.element->name, element().name);
  return out;
}

Array Product::absent_result() const {
  return {"the result", nullptr, &element(), shape_, packed_strides(shape_), call_.device(), true};
}

/// One tall matrix fills the tiles better than a batch of short ones.
bool Product::batches_may_be_rows() const {
  const bool scales_follow_rows =
      scale_a_ == nullptr || (scale_a_->columns() == 1 && scale_a_->rows() == 1) ||
      std::equal(a_->shape.begin(), a_->shape.end() - 1, scale_a_->shape.begin());
  return scales_follow_rows && !keywords_.ends && !keywords_.signals && !epilogue_.sums_b();
}

void Product::complete(Array d) {
  if (d.element->type == Type::i32) epilogue_.require_integers();
  d_ = &frame_.add_like_result(std::move(d));
  frame_.join(batches_may_be_rows());
  if (keywords_.signals && frame_.calls() != 1)
    refuse("signals need batch axes that can be joined into one; make the arrays contiguous");
}

/// The library broadcasts only its batch.
ConstView Product::whole_c(std::int64_t call) const {
  const View c = frame_.view(*c_, call);
  const auto [row, column, batch] = c.strides();
  return {c.data(),
          c.type(),
          {frame_.rows(), frame_.columns(), c.shape().batch},
          {c_->rows() == 1 ? 0 : row, c_->columns() == 1 ? 0 : column, batch},
          c.device()};
}

Product::Views Product::views_for(std::int64_t call) {
  const bool tf32 = keywords_.tf32;
  if (c_ != nullptr) options_.c = whole_c(call);
  options_.scale_a = scales_for(*a_, scale_a_, GemmOperand::a, frame_, call);
  options_.scale_b = scales_for(*b_, scale_b_, GemmOperand::b, frame_, call);
  options_.epilogue = epilogue_.lowered(frame_, call, tf32);
  return {operand_view(*a_, frame_, call, tf32), operand_view(*b_, frame_, call, tf32),
          frame_.view(*d_, call)};
}

}  // namespace heddle::python
