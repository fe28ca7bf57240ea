#pragma once

#include <functional>

#include "cpu/simd/blocks.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

/// Evaluates a job's epilogue one node at a time, over runs of a row that stay in the L1 cache.
/// It computes in T, from sums of the type Sum.
template <class Sum, class T>
class Epilogue {
 public:
  explicit Epilogue(const Job& job) : job_(job) {}

  /// Finishes and stores a block of D. The rows of `sums` are padded to whole vectors.
  void finish(const Sum* sums, int64_t pitch, const Tile& block) {
    for (int64_t row = 0; row < block.rows; ++row) {
      for (int64_t column = 0; column < block.columns; column += kRun) {
        const Tile run{block.batch, block.row + row, block.column + column, 1,
                       abi::min(kRun, block.columns - column)};
        write_row(job_.problem.d, job_.arguments.d, run,
                  evaluate(sums + row * pitch + column, run));
      }
    }
  }

 private:
  static constexpr int64_t kRun = 256;

  /// A node's result: a run of values or, with a step of 0, one vector that stands for them all.
  struct Value {
    const T* data;
    int64_t step;
    [[nodiscard]] Vector<T> at(int64_t i) const { return load<T>(data + i * step); }
  };

  const T* evaluate(const Sum* sums, const Tile& run) {
    std::array<Value, Expr::kMaxNodes> values;
    std::size_t index = 0;
    for (const Node& node : job_.problem.epilogue.nodes()) {
      T* to = runs_[index].data();
      Value& value = values[index++];
      switch (node.op) {
        case Op::sum:
          value = converted(to, sums, run.columns);
          break;
        case Op::scalar:
          value = constant(to, scalar(node.slot));
          break;
        case Op::load:
          value = *values[node.x].data == 0 ? constant(to, 0) : tensor(to, node.slot, run);
          break;
        case Op::add:
          value = combine(to, values[node.x], values[node.y], run.columns, std::plus{});
          break;
        case Op::multiply:
          value = combine(to, values[node.x], values[node.y], run.columns, std::multiplies{});
          break;
      }
    }
    return runs_[index - 1].data();
  }

  static Value converted(T* to, const Sum* sums, int64_t count) {
    if constexpr (std::is_same_v<Sum, T>) {
      return {sums, 1};
    } else {
      for (int64_t i = 0; i < count; i += kLanes<T>)
        store(to + i, convert<T>(load<std::int32_t>(sums + i)));
      return {to, 1};
    }
  }

  [[nodiscard]] T scalar(std::size_t slot) const {
    using Signed = std::conditional_t<std::is_integral_v<T>, std::int32_t, T>;
    return static_cast<Signed>(job_.arguments.scalars[slot]);
  }

  static Value constant(T* to, T scalar) {
    store(to, scalar - Vector<T>{});
    return {to, 0};
  }

  Value tensor(T* to, std::size_t slot, const Tile& run) const {
    store(to + (run.columns - 1) / kLanes<T> * kLanes<T>, Vector<T>{});  // The lanes past the run.
    read_block(to, 0, job_.problem.tensors[slot], job_.arguments.tensors[slot], run);
    return {to, 1};
  }

  template <class Operation>
  static Value combine(T* to, Value x, Value y, int64_t count, Operation operation) {
    for (int64_t i = 0; i < count; i += kLanes<T>) store(to + i, operation(x.at(i), y.at(i)));
    return {to, 1};
  }

  const Job& job_;
  alignas(kVectorBytes) std::array<std::array<T, kRun>, Expr::kMaxNodes> runs_;
};

}  // namespace heddle::detail::cpu::HEDDLE_ISA
