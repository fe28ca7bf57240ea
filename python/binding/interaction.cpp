// interact and interact_backward.

#include "heddle/interaction.hpp"

#include "python/binding/memo.hpp"
#include "python/binding/module.hpp"
#include "python/binding/operands.hpp"

namespace heddle::python {
namespace {

InteractionOptions options_of(nb::handle order, nb::handle diagonal, nb::handle pad_to) {
  return {one_of<PairOrder>({"lower", "upper"}, order, "order"), as<bool>(diagonal, "diagonal"),
          pad_to.is_none() ? 1 : as<std::int64_t>(pad_to, "pad_to")};
}

/// X, which is one array or the pair (dense, embeddings).
struct Samples {
  static bool is_pair(nb::handle x) { return nb::isinstance<nb::tuple>(x) && nb::len(x) == 2; }

  Samples(nb::handle x, nb::handle given_tf32)
      : call(is_pair(x) ? Call{x[0], "dense"} : Call{x, "x"}),
        matrices(is_pair(x) ? call.take(x[1], "embeddings") : call.take(x, "x")),
        tf32(as<bool>(given_tf32, "tf32")) {
    matrices.require_rank(3, 3);
    if (!is_pair(x)) return;
    dense = call.take(x[0], "dense");
    dense->require_rank(2, 2);
  }

  [[nodiscard]] std::int64_t batch() const { return matrices.shape[0]; }
  [[nodiscard]] std::int64_t dim() const { return matrices.columns(); }
  [[nodiscard]] std::int64_t width(const InteractionOptions& options) const {
    return interaction_width(matrices.rows() + (dense ? 1 : 0), dim(), options);
  }
  [[nodiscard]] ConstFeatures features() const {
    const auto view = [&](const Array& it) { return it.view(multiplied_as(it.type(), tf32)); };
    return dense ? ConstFeatures{view(*dense), view(matrices)} : ConstFeatures{view(matrices)};
  }

  Call call;
  Array matrices;
  std::optional<Array> dense;
  bool tf32;
};

nb::object forward(nb::handle x, nb::handle order, nb::handle diagonal, nb::handle pad_to,
                   nb::handle tf32, nb::handle out) {
  const InteractionOptions options = options_of(order, diagonal, pad_to);
  Samples samples{x, tf32};
  Call& call = samples.call;
  const Dims shape{samples.batch(), samples.width(options)};
  const Held result = out.is_none() ? call.make(shape, *samples.matrices.element, "the result")
                                    : Held{nb::borrow(out), take_output(call, out, "out", shape)};
  const ConstFeatures features = samples.features();
  const View view = result.array.view();
  call.run([&](Stream& stream) { noted_interaction({features, view, options}, stream); });
  return out.is_none() ? call.result(result) : result.object;
}

/// The power of two that pads the output to this width; 1 if none does.
std::int64_t padding_to(std::int64_t width, std::int64_t unpadded) {
  const std::int64_t largest = width & -width;
  return width > unpadded && width - unpadded < largest ? largest : 1;
}

nb::tuple backward(nb::handle x, nb::handle given_upstream, nb::handle order, nb::handle diagonal,
                   nb::handle pad_to, nb::handle tf32, nb::handle add_dense_grad) {
  InteractionOptions options = options_of(order, diagonal, pad_to);
  Samples samples{x, tf32};
  Call& call = samples.call;
  const Array upstream = call.take(given_upstream, "upstream");
  upstream.require_rank(2, 2);
  if (pad_to.is_none()) options.pad_to = padding_to(upstream.columns(), samples.width(options));

  const Element& element = *samples.matrices.element;
  const auto vectors = [&](bool wanted, std::string_view name) {
    return wanted ? std::optional{call.make({samples.batch(), samples.dim()}, element, name)}
                  : std::nullopt;
  };
  const bool adds = as<bool>(add_dense_grad, "add_dense_grad");
  const Held grad = call.make(samples.matrices.shape, element, "grad");
  const std::optional first = vectors(samples.dense.has_value(), "grad");
  const std::optional dense_grad = vectors(!adds, "dense_grad");
  const InteractionGradients gradients{
      first ? Features{first->array.view(), grad.array.view()} : Features{grad.array.view()},
      dense_grad ? std::optional{dense_grad->array.view()} : std::nullopt, adds};
  const ConstFeatures features = samples.features();
  const View view = upstream.view();
  call.run(
      [&](Stream& stream) { noted_interaction({features, view, gradients, options}, stream); });
  return nb::make_tuple(
      first ? nb::make_tuple(call.result(*first), call.result(grad)) : call.result(grad),
      dense_grad ? call.result(*dense_grad) : nb::none());
}

}  // namespace

void define_interactions(nb::module_& module) {
  module.def(
      "interact", forward, argument("x"), nb::kw_only(), argument("order") = "lower",
      argument("diagonal") = false, argument("pad_to") = 1, argument("tf32") = false,
      argument("out") = nb::none(),
      "DLRM's dot interaction of x, which is (batch, features, dim) or (dense, embeddings).");
  module.def("interact_backward", backward, argument("x"), argument("upstream"), nb::kw_only(),
             argument("order") = "lower", argument("diagonal") = false,
             argument("pad_to") = nb::none(), argument("tf32") = false,
             argument("add_dense_grad") = false,
             "Gives (grad, dense_grad), from the gradient of interact's result.");
  module.def(
      "interaction_width",
      [](nb::handle features, nb::handle dim, nb::handle diagonal, nb::handle pad_to) {
        return interaction_width(as<std::int64_t>(features, "features"),
                                 as<std::int64_t>(dim, "dim"),
                                 options_of(nb::str("lower"), diagonal, pad_to));
      },
      argument("features"), argument("dim"), nb::kw_only(), argument("diagonal") = false,
      argument("pad_to") = 1, "The columns of interact's result.");
}

}  // namespace heddle::python
