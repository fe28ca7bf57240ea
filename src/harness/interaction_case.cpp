#include "harness/interaction_case.hpp"

#include <bit>

#include "core/error.hpp"
#include "core/types.hpp"
#include "harness/field.hpp"
#include "ops/interaction_call.hpp"

namespace heddle::harness {

std::array<detail::Interaction, 2> calls_of(const InteractionCase& problem) {
  const auto view = [](const Layout& layout) {
    // Only the alignment matters.
    const auto address = detail::kMaxAlignment + detail::bytes_of(layout.type, layout.offset);
    return layout.view(std::bit_cast<void*>(address), Device::cpu());
  };
  const auto features = [&](const FeatureLayouts& it) {
    return it.dense ? Features{view(*it.dense), view(it.matrices)} : Features{view(it.matrices)};
  };
  const Features x = features(problem.x);
  const View packed = view(problem.packed);
  return {detail::InteractionCall{x, packed, problem.options}.call(),
          detail::InteractionCall{x, packed, {features(problem.grad)}, problem.options}.call()};
}

bool InteractionRow::set(std::string_view column, std::string_view text) {
  const Field field{column, text};
  if (column == "name") {
    name = text;
  } else if (column == "batch") {
    batch = field.extent();
  } else if (column == "features") {
    features = field.extent();
  } else if (column == "dim") {
    dim = field.extent();
  } else if (column == "type") {
    type = detail::parse_type(Field{column, field.any_type()}.one_of("f16 bf16 f32 tf32"), column);
  } else if (column == "order") {
    options.order = field.one_of("lower upper") == "upper" ? PairOrder::upper : PairOrder::lower;
  } else if (column == "diagonal") {
    options.diagonal = field.yes();
  } else if (column == "pad_to") {
    options.pad_to = field.extent();
  } else {
    return false;
  }
  return true;
}

std::string InteractionRow::title() const {
  return name.empty() ? fmt::format("{}x{}x{}", batch, features, dim) : name;
}

void InteractionRow::check_layouts() const { interaction_width(features, dim, options); }

InteractionCase InteractionRow::to_case() const {
  const Type stored = detail::stored_as(type);
  const std::int64_t width = interaction_width(features, dim, options);
  return {.x = {{}, Layout::stacked(type, {features, dim, batch}, 'r')},
          .packed = Layout::stacked(stored, {batch, width}, 'r'),
          .grad = {{}, Layout::stacked(stored, {features, dim, batch}, 'r')},
          .dense_grad = Layout::stacked(stored, {batch, dim}, 'r'),
          .options = options};
}

double InteractionRow::bytes(bool backward) const {
  const std::int64_t sample = features * dim + interaction_width(features, dim, options) +
                              (backward ? (features + 1) * dim : 0);
  return static_cast<double>(batch) * static_cast<double>(detail::bytes_of(type, sample));
}

double InteractionRow::flops(bool backward) const {
  const std::int64_t pairs = detail::packing_for(features, dim, options).pairs();
  return (backward ? 4 : 2) * static_cast<double>(batch) * static_cast<double>(pairs * dim);
}

FeatureBuffers::FeatureBuffers(Device device, const FeatureLayouts& layouts, int sets,
                               Values values) {
  const Type type = layouts.matrices.type;
  buffers.emplace_back(device, layouts.matrices, sets, Pool::of(type, values, 'a'));
  if (layouts.dense)
    buffers.emplace_back(device, *layouts.dense, sets, Pool::of(type, values, 'b'));
}

Features FeatureBuffers::view(int set) {
  return buffers.size() == 1 ? Features{buffers[0].view(set)}
                             : Features{buffers[1].view(set), buffers[0].view(set)};
}

FeatureBuffers::Place FeatureBuffers::place_of(std::int64_t sample, std::int64_t feature) const {
  if (buffers.size() == 1) return {0, sample, feature};
  return feature == 0 ? Place{1, 0, sample} : Place{0, sample, feature - 1};
}

InteractionOperands::InteractionOperands(const InteractionCase& problem, Stream& stream, int sets)
    : problem(problem),
      stream(stream),
      x(stream.device(), problem.x, sets, problem.values),
      out(stream.device(), problem.packed, sets,
          Pool::of(problem.packed.type, problem.values, 'c')),
      upstream(stream.device(), problem.packed, sets,
               Pool::of(problem.packed.type, problem.values, 'c')),
      grad(stream.device(), problem.grad, sets, problem.values) {
  if (const auto& layout = problem.dense_grad)
    dense_grad.emplace(stream.device(), *layout, sets, Pool::of(layout->type, problem.values, 'c'));
  for (Buffer& buffer : x.buffers) buffer.fill(stream);
  upstream.fill(stream);
  poison_outputs();
}

void InteractionOperands::poison_outputs() {
  out.poison(stream);
  for (Buffer& buffer : grad.buffers) buffer.poison(stream);
  if (dense_grad) dense_grad->poison(stream);
}

InteractionGradients InteractionOperands::gradients(int set) {
  InteractionGradients views{.grad = grad.view(set), .add_dense_grad = problem.add_dense_grad};
  if (dense_grad) views.dense_grad = dense_grad->view(set);
  return views;
}

void InteractionOperands::forward(int set) {
  interact(x.view(set), out.view(set), stream, problem.options);
}

void InteractionOperands::backward(int set) {
  interact_backward(x.view(set), upstream.view(set), gradients(set), stream, problem.options);
}

}  // namespace heddle::harness
