#pragma once

#include "core/interaction.hpp"
#include "core/program.hpp"
#include "heddle/interaction.hpp"
#include "ops/operand.hpp"

namespace heddle::detail {

/// Refuses sizes or options past their limits.
abi::interaction::Packing packing_for(std::int64_t features, std::int64_t dim,
                                      const InteractionOptions& options);

/// Refuses a type that the dot interaction lacks. Errors start with `what`.
void check_interaction_type(Type type, std::string_view what);

/// A call whose views agree with one another. Their data may still be null.
class InteractionCall {
 public:
  InteractionCall(const ConstFeatures& x, const View& out, const InteractionOptions& options);
  InteractionCall(const ConstFeatures& x, const ConstView& upstream,
                  const InteractionGradients& gradients, const InteractionOptions& options);

  [[nodiscard]] const Interaction& call() const { return call_; }
  /// Those that it touches.
  [[nodiscard]] std::span<const Operand> operands() const {
    return {operands_.data(), operands_.size()};
  }
  void enqueue(Stream& stream) const;

 private:
  InteractionCall(const ConstFeatures& x, const InteractionOptions& options);

  Interaction::Array add(const ConstView& view, std::string_view name, Shape shape, Type type,
                         Operand::Use use);
  Interaction::Features add(const ConstFeatures& features, Operand::Use use);

  Interaction call_{};
  Few<Operand, 6> operands_;
};

}  // namespace heddle::detail
