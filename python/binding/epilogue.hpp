#pragma once

#include <unordered_map>

#include "python/binding/call.hpp"
#include "python/binding/expression.hpp"
#include "python/binding/frame.hpp"

namespace heddle::python {

/// The epilogue of one call from Python, with its arrays in that call's frame.
class FramedEpilogue {
 public:
  explicit FramedEpilogue(std::vector<Output> outputs);

  /// Whether b is [gate | up], so that the result is half as wide.
  [[nodiscard]] bool halves_b() const;
  [[nodiscard]] bool sums_b() const;

  void take_arrays(Call& call, Frame& frame, const Dims& result_shape);
  /// For a result of int32. The library would not know the arrays' names.
  void require_integers() const;
  /// It needs no GIL.
  [[nodiscard]] Epilogue lowered(const Frame& frame, std::int64_t call, bool tf32) const;

 private:
  struct Step {
    const Node* node;
    const Array* array = nullptr;
    const Array* scales = nullptr;
  };

  void list(const Node& node);

  std::vector<Output> outputs_;
  std::vector<const Array*> targets_;
  std::vector<Step> steps_;  // Each after its operands.
  std::unordered_map<const Node*, std::size_t> places_;
};

}  // namespace heddle::python
