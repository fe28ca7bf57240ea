#include "heddle/interaction.hpp"

#include "ops/interaction_call.hpp"

namespace heddle {

std::int64_t interaction_width(std::int64_t features, std::int64_t dim,
                               const InteractionOptions& options) {
  return detail::packing_for(features, dim, options).width;
}

void interact(const ConstFeatures& x, const View& out, Stream& stream,
              const InteractionOptions& options) {
  detail::InteractionCall{x, out, options}.enqueue(stream);
}

void interact_backward(const ConstFeatures& x, const ConstView& upstream,
                       const InteractionGradients& gradients, Stream& stream,
                       const InteractionOptions& options) {
  detail::InteractionCall{x, upstream, gradients, options}.enqueue(stream);
}

}  // namespace heddle
