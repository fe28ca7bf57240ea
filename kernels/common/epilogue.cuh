#pragma once

// The epilogue, for any main loop. It sees the sums through a fragment, which has
//
//   Sum sum(u32 i, u32 half);      this thread's i-th sum; a gate's second half is 1
//   Position position(u32 i);      where that belongs in D
//   u32 row_of(u32 lane, u32 i);   its row among the instruction's 16
//   kSwap;                         whether those rows are D's columns
//   kGranule;                      the block of D that a warp's lanes finish at once
//   load_staged, store_staged      if the kernel stages tensors of the epilogue
//
// and applies a generated struct, which holds the call's tensors and scalars, and has
//
//   using Value;                   what it computes in: f32, f64, or u32 for integers, which wrap
//   using Output;                  D's type
//   kResults;                      how many values it makes of each element, D's being the first
//   Made apply(fragment, u32 i);   which has those `values`
//   void deliver(results, fragment, first);    stores or reduces all the others
//   bool reads(u32 input);         false for C, if beta is 0

#include "kernels/abi/epilogue.hpp"
#include "kernels/common/arithmetic.cuh"
#include "kernels/common/scheduler.cuh"

namespace heddle::kernel {

/// An element of D, in the user's coordinates.
struct Position {
  u32 batch;
  i64 row;
  i64 column;
  bool valid;  // Whether both of these hold.
  bool row_inside;
  bool column_inside;
};

/// From a row and a column of the tile.
inline Position locate(const Work& work, u32 row, u32 column) {
  return {work.batch,
          i64{work.rows.begin} + row,
          i64{work.columns.begin} + column,
          row < work.rows.size && column < work.columns.size,
          row < work.rows.size,
          column < work.columns.size};
}

/// Finds a lane's elements of D by constant steps from its first. Counted from the tile's corner,
/// each would keep a register. It takes the instruction's rows and columns.
template <bool Swap>
class Anchor {
 public:
  Anchor(const Work& work, u32 down, u32 across) {
    const u32 row = Swap ? across : down;
    const u32 column = Swap ? down : across;
    first_ = locate(work, row, column);
    rows_left_ = static_cast<int>(work.rows.size - row);
    columns_left_ = static_cast<int>(work.columns.size - column);
  }

  [[nodiscard]] Position step(u32 down, u32 across) const {
    const u32 row = Swap ? across : down;
    const u32 column = Swap ? down : across;
    const bool row_inside = static_cast<int>(row) < rows_left_;
    const bool column_inside = static_cast<int>(column) < columns_left_;
    return {first_.batch, first_.row + row, first_.column + column, row_inside && column_inside,
            row_inside,   column_inside};
  }

 private:
  Position first_;
  int rows_left_;
  int columns_left_;
};

/// Reads nothing, and gives 0, outside D or unless it is `wanted`.
template <class T>
T guarded_load(const Tensor& tensor, const Position& at, bool wanted) {
  const T* element = tensor.at<T>(at.batch, at.row, at.column);
  return at.valid && wanted ? *element : T{};
}

/// What a kernel knows of a stride. Knowing it saves the registers of an address for each element.
enum class Step : u8 { none, one, any };

template <Step Row, Step Column>
Tensor with_steps(Tensor tensor) {
  if (Row != Step::any) tensor.row_stride = Row == Step::one ? 1 : 0;
  if (Column != Step::any) tensor.column_stride = Column == Step::one ? 1 : 0;
  return tensor;
}

/// It ignores the edge that a tensor is broadcast across, so that the compiler loads each value
/// once.
template <class T, Step Row, Step Column>
T load(const Tensor& tensor, const Position& at) {
  const T* element = with_steps<Row, Column>(tensor).template at<T>(at.batch, at.row, at.column);
  const bool inside =
      (Row == Step::none || at.row_inside) && (Column == Step::none || at.column_inside);
  return inside ? *element : T{};
}

/// Finishes a run of sums, and gives D's values. It takes them all before it stores any, which lets
/// their loads overlap, and lets an output be an input too.
template <class Epilogue, class Fragment, class Value, u32 Count>
void evaluate(Pack<Value, Count>& finished, const Epilogue& epilogue, const Fragment& fragment,
              u32 first) {
  Pack<Value, Count> results[Epilogue::kResults];
#pragma unroll
  for (u32 i = 0; i < Count; ++i) {
    const auto made = epilogue.apply(fragment, first + i);
#pragma unroll
    for (u32 j = 0; j < Epilogue::kResults; ++j) results[j].values[i] = made.values[j];
  }
  finished = results[0];
  epilogue.deliver(results, fragment, first);
}

template <class Output, class Stored>
void store(const Stored& bits, const Tensor& d, const Position& at) {
  auto* to = reinterpret_cast<Stored*>(d.at<Output>(at.batch, at.row, at.column));
  if (at.valid) *to = bits;
}

/// Writes finished values straight from registers. Each `Run` of them must be neighbours in memory,
/// aligned, and inside or outside D together, so runs of 1 suit any strides.
template <class Output, u32 Run, class Fragment, class Value, u32 Count>
void store_runs(const Value (&values)[Count], const Tensor& d, const Fragment& fragment,
                u32 first) {
#pragma unroll
  for (u32 i = 0; i < Count; i += Run) {
    Pack<Value, Run> run;
#pragma unroll
    for (u32 j = 0; j < Run; ++j) run.values[j] = values[i + j];
    store<Output>(narrow<Output>(run), d, fragment.position(first + i));
  }
}

}  // namespace heddle::kernel
