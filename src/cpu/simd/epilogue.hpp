#pragma once

#include <algorithm>

#include "cpu/simd/arithmetic.hpp"
#include "cpu/simd/blocks.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {

/// A block's sums, whose rows are padded to whole vectors.
template <class Sum>
struct BlockSums {
  const Sum* first;
  int64_t pitch;
  int64_t half_stride;

  [[nodiscard]] BlockSums at(int64_t row, int64_t column) const {
    return {first + row * pitch + column, pitch, half_stride};
  }
  [[nodiscard]] const Sum* of(int half) const { return first + half * half_stride; }
};

/// A node's result: a run of values or, with a step of 0, one vector that stands for them all.
template <class T>
struct Run {
  const T* data;
  int64_t step;
  [[nodiscard]] Vector<T> at(int64_t i) const { return load<T>(data + i * step); }
};

template <auto Operation, class T, std::size_t... Operand>
[[gnu::flatten]] void map_run(T* to, const Node& node, const Run<T>* values, int64_t count,
                              std::index_sequence<Operand...>) {
  const std::array operands{values[node.operands[Operand]]...};
  for (int64_t i = 0; i < count; i += kLanes<T>)
    store(to + i, Operation(operands[Operand].at(i)...));
}

/// `values` are those of the earlier nodes.
template <class T>
void operate(T* to, const Node& node, const Run<T>* values, int64_t count) {
  switch (node.op) {
#define HEDDLE_X(name, arity, for_integers, instructions)                                 \
  case Op::name:                                                                          \
    if constexpr (for_integers || !std::is_integral_v<T>)                                 \
      map_run<Math<T>::name>(to, node, values, count, std::make_index_sequence<arity>{}); \
    break;
    HEDDLE_OPERATIONS(HEDDLE_X)
#undef HEDDLE_X
    default:
      break;
  }
}

/// Evaluates a job's epilogue one node at a time, over runs of a row that stay in the L1 cache.
/// It computes in T, from sums of the type Sum.
template <class Sum, class T>
class Evaluator {
 public:
  explicit Evaluator(const Job& job) : job_(job), program_(job.problem.epilogue) {}

  /// Finishes and stores a block of D. A tile's blocks must come in order, from one thread.
  void finish(BlockSums<Sum> sums, const Tile& block) {
    for (int64_t row = 0; row < block.rows; ++row) {
      for (int64_t column = 0; column < block.columns; column += length_) {
        const Tile run{block.batch, block.row + row, block.column + column, 1,
                       abi::min(length_, block.columns - column)};
        for (std::size_t node = 0; node < program_.nodes.size(); ++node)
          values_[node] = evaluate(node, sums.at(row, column), run);
        write_block(job_.problem.d, job_.arguments.d, run, spread(program_.d));
        for (std::size_t slot = 0; slot < program_.effects.size(); ++slot) deliver(slot, run);
      }
    }
  }

 private:
  /// For all the nodes' runs. It lies on a stack, which may be a small one.
  static constexpr int64_t kRoom = (16 << 10) / sizeof(T);
  static_assert(kRoom >= kMaxNodes * kLanes<T>);

  Run<T> evaluate(std::size_t index, BlockSums<Sum> sums, const Tile& run) {
    const auto& [op, operands, slot] = program_.nodes[index];
    T* const to = &runs_[index * length_];
    switch (op) {
      case Op::sum:
        return converted(to, sums.of(slot), run.columns);
      case Op::scalar:
        return constant(to, scalar(slot));
      case Op::load:
        return input(to, slot, run);
      case Op::guarded_load:
        return *values_[operands[0]].data == 0 ? constant(to, 0) : input(to, slot, run);
      default:
        operate(to, program_.nodes[index], values_.data(), run.columns);
        return {to, 1};
    }
  }

  static Run<T> converted(T* to, const Sum* sums, int64_t count) {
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

  static Run<T> constant(T* to, T scalar) {
    store(to, scalar - Vector<T>{});
    return {to, 0};
  }

  Run<T> input(T* to, std::size_t slot, Tile run) const {
    const Matrix& matrix = job_.problem.inputs[slot];
    const bool same_all_along = matrix.strides.column == 0;
    if (same_all_along) run.columns = 1;
    store(to + (run.columns - 1) / kLanes<T> * kLanes<T>, Vector<T>{});  // The lanes past the run.
    read_any_block(to, 0, matrix, job_.arguments.inputs[slot], run);
    return same_all_along ? constant(to, *to) : Run<T>{to, 1};
  }

  /// A node's values, one after another.
  const T* spread(std::size_t node) {
    if (values_[node].step == 0)
      std::fill_n(&runs_[node * length_], length_, T{*values_[node].data});
    return values_[node].data;
  }

  void deliver(std::size_t slot, const Tile& run) {
    const auto [sink, node] = program_.effects[slot];
    const Matrix& matrix = job_.problem.outputs[slot];
    void* const data = job_.arguments.outputs[slot];
    if (sink == Sink::store) write_block(matrix, data, run, spread(node));
    if (!reduces_d(sink)) return;

    const int64_t rows = joins_rows(sink) ? job_.tile.rows : 1;
    const int64_t columns = joins_columns(sink) ? job_.tile.columns : 1;
    T* const partial =
        matrix.tensor(data).template at<T>(run.batch, run.row / rows, run.column / columns);
    if (run.row % rows == 0 && run.column % columns == 0)
      clear(partial, joins_columns(sink) ? 1 : run.columns);
    if (joins_columns(sink)) {
      *partial = reduced(sink == Sink::largest, *partial, spread(node), run.columns);
    } else {
      add_to(partial, spread(node), run.columns);
    }
  }

  static T reduced(bool largest, T so_far, const T* values, int64_t count) {
    Vector<T> lanes{so_far};
    int64_t i = 0;
    for (; i + kLanes<T> <= count; i += kLanes<T>)
      lanes = joined<T>(largest, lanes, load<T>(values + i));
    Vector<T> all{};
    for (; i < count; ++i) all = joined<T>(largest, all, Vector<T>{values[i]});
    for (int lane = 0; lane < kLanes<T>; ++lane)
      all = joined<T>(largest, all, Vector<T>{lanes[lane]});
    return all[0];
  }

  const Job& job_;
  const Program& program_;
  int64_t length_ = abi::min<int64_t>(kRoom / program_.nodes.size() / kLanes<T> * kLanes<T>, 256);
  std::array<Run<T>, kMaxNodes> values_;
  alignas(kVectorBytes) std::array<T, kRoom> runs_;
};

}  // namespace heddle::detail::cpu::HEDDLE_ISA
