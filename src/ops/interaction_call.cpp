#include "ops/interaction_call.hpp"

#include "core/error.hpp"
#include "core/types.hpp"
#include "ops/tensors.hpp"
#include "runtime/registry.hpp"

namespace heddle::detail {

abi::interaction::Packing packing_for(std::int64_t features, std::int64_t dim,
                                      const InteractionOptions& options) {
  if (features < 1 || features > kMaxFeatures)
    refuse("there are {} features, but there must be from 1 to {}", features, kMaxFeatures);
  check_range(dim, 0, kMaxExtent, "dim");
  if (options.order != PairOrder::lower && options.order != PairOrder::upper)
    refuse("order is {}, which is not a heddle::PairOrder", static_cast<int>(options.order));
  check_range(options.pad_to, 1, kMaxExtent, "pad_to");

  abi::interaction::Packing packing{static_cast<abi::u32>(features), static_cast<abi::u32>(dim), 0,
                                    options.order == PairOrder::upper, options.diagonal};
  const std::int64_t width = abi::round_up(dim + packing.pairs(), options.pad_to);
  if (width > kMaxExtent) {
    refuse("{} features of dim {} with pad_to {} give {} columns, but there may be at most {}",
           features, dim, options.pad_to, width, kMaxExtent);
  }
  packing.width = static_cast<abi::u32>(width);
  return packing;
}

void check_interaction_type(Type type, std::string_view what) {
  if (type != Type::f16 && type != Type::bf16 && type != Type::f32 && type != Type::tf32)
    refuse("{} is {}, but must be f16, bf16, f32 or tf32", what, name(type));
}

InteractionCall::InteractionCall(const ConstFeatures& x, const InteractionOptions& options) {
  const char* what = x.dense ? "embeddings" : "X";
  describe(x.matrices, what);
  const auto [rows, dim, batch] = x.matrices.shape();
  check_interaction_type(x.matrices.type(), what);
  call_ = {packing_for(rows + (x.dense ? 1 : 0), dim, options), batch, x.matrices.type()};
}

// What is written comes first among the operands.
InteractionCall::InteractionCall(const ConstFeatures& x, const View& out,
                                 const InteractionOptions& options)
    : InteractionCall(x, options) {
  call_.packed = add(out, "out", {call_.batch, call_.packing.width}, stored_as(call_.type),
                     Operand::Use::written);
  call_.x = add(x, Operand::Use::read);
}

InteractionCall::InteractionCall(const ConstFeatures& x, const ConstView& upstream,
                                 const InteractionGradients& gradients,
                                 const InteractionOptions& options)
    : InteractionCall(x, options) {
  const Type stored = stored_as(call_.type);
  call_.backward = true;
  call_.adds_dense_grad = gradients.add_dense_grad;
  call_.grad = add(gradients.grad, Operand::Use::written);
  if (gradients.dense_grad) {
    call_.dense_grad = add(*gradients.dense_grad, "dense_grad", {call_.batch, call_.packing.dim},
                           stored, Operand::Use::written);
  }
  call_.packed =
      add(upstream, "upstream", {call_.batch, call_.packing.width}, stored, Operand::Use::read);
  call_.x = add(x, Operand::Use::read);
}

Interaction::Array InteractionCall::add(const ConstView& view, std::string_view name, Shape shape,
                                        Type type, Operand::Use use) {
  const Matrix matrix =
      use == Operand::Use::written ? describe_written(view, name) : describe(view, name);
  if (view.type() != type)
    refuse("{} is {}, but must be {}", name, heddle::name(view.type()), heddle::name(type));
  if (const Shape given = view.shape(); given != shape) {
    const abi::interaction::Packing& packing = call_.packing;
    refuse(
        "{} is {} x {} with batch {}, but must be {} x {} with batch {}: there are {} samples of "
        "{} features of dim {}, and the options keep {} pairs",
        name, given.rows, given.columns, given.batch, shape.rows, shape.columns, shape.batch,
        call_.batch, packing.features, packing.dim, packing.pairs());
  }
  if (!matrix.empty()) operands_.push_back({name, matrix, view.data(), view.device(), use});
  return {matrix, view.data()};
}

Interaction::Features InteractionCall::add(const ConstFeatures& features, Operand::Use use) {
  const bool is_x = use == Operand::Use::read;
  const Type type = is_x ? call_.type : stored_as(call_.type);
  const std::int64_t dim = call_.packing.dim;
  const Shape first{1, dim, call_.batch};
  const Shape rest{call_.packing.features - 1, dim, call_.batch};
  const ConstView& matrices = features.matrices;
  const auto part = [&](const void* data, Shape shape, Strides strides) {
    return Interaction::Array{describe({data, type, shape, strides, matrices.device()}, ""), data};
  };

  if (const std::optional<ConstView>& dense = features.dense) {
    add(*dense, is_x ? "dense" : "grad's dense", {call_.batch, dim}, type, use);
    return {part(dense->data(), first, {0, dense->strides().column, dense->strides().row}),
            add(matrices, is_x ? "embeddings" : "grad's embeddings", rest, type, use)};
  }
  const Interaction::Array all =
      add(matrices, is_x ? "X" : "grad", {rest.rows + 1, dim, call_.batch}, type, use);
  const std::int64_t down =
      all.data != nullptr && !all.matrix.empty() && rest.rows > 0 ? matrices.strides().row : 0;
  const std::int64_t offset = bytes_of(type, down);
  return {part(all.data, first, matrices.strides()),
          part(static_cast<const std::byte*>(all.data) + offset, rest, matrices.strides()), offset};
}

void InteractionCall::enqueue(Stream& stream) const {
  Queue& queue = queue_of(stream);
  if (call_.empty()) return;
  check_memory(operands(), {}, stream.device());
  entry_of(stream.device()).interactor().run(call_, queue);
}

}  // namespace heddle::detail
