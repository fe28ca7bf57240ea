#pragma once

// The epilogue, for any main loop. It sees the sums through a fragment, which has
//
//   Sum sum(u32 i, u32 half);      this thread's i-th sum; a gate's second half is 1
//   Position position(u32 i);      where that belongs in D
//   u32 row_of(u32 lane, u32 i);   its row among the instruction's 16
//   kSwap;                         whether those rows are D's columns
//   kGranule;                      the block of D that a warp's lanes finish at once
//   load_staged, store_staged,     if the kernel stages tensors of the epilogue,
//   load_vector                    and holds its vectors
//
// and applies a generated struct, which holds the call's tensors and scalars, and has
//
//   using Value;                   what it computes in: f32, f64, or u32 for integers, which wrap
//   using Output;                  D's type
//   bool reads(u32 input);         false for C if beta is 0, and for scales if alpha is
//   fetch(vectors, chunks);        asks for the vectors that the kernel holds
//   finish<Count>(fragment, first);
//
// The last gives D's values for a run of sums, and stores or reduces the other results. It loads
// all of a run's inputs before it stores anything, so an output may be an input too.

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
  bool blank;  // As the work is.
};

/// From a row and a column of the tile.
inline Position locate(const Work& work, u32 row, u32 column) {
  return {work.batch,
          i64{work.rows.begin} + row,
          i64{work.columns.begin} + column,
          row < work.rows.size && column < work.columns.size,
          row < work.rows.size,
          column < work.columns.size,
          work.blank};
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
    return {first_.batch,
            first_.row + row,
            first_.column + column,
            row_inside && column_inside,
            row_inside,
            column_inside,
            first_.blank};
  }

 private:
  Position first_;
  int rows_left_;
  int columns_left_;
};

/// What a kernel knows of a stride. Knowing it saves the registers of an address for each element.
enum class Step : u8 { none, one, any };

template <Step Row, Step Column>
Tensor with_steps(Tensor tensor) {
  if (Row != Step::any) tensor.row_stride = Row == Step::one ? 1 : 0;
  if (Column != Step::any) tensor.column_stride = Column == Step::one ? 1 : 0;
  return tensor;
}

template <Step Row, Step Column>
bool is_inside(const Position& at) {
  return (Row == Step::none || at.row_inside) && (Column == Step::none || at.column_inside);
}

/// The bits of an index below `count` that move it to another row.
template <class RowOf>
constexpr u32 row_bits(u32 count, RowOf row_of) {
  u32 bits = 0;
  for (u32 bit = 1; bit < count; bit *= 2) bits |= row_of(bit) != 0 ? bit : 0;
  return bits;
}

/// The bits that move an index across D's rows, its columns or both, given those that move it
/// across the instruction's rows.
template <class Fragment, bool Rows, bool Columns>
constexpr u32 bits_across(u32 row_bits) {
  return ((Fragment::kSwap ? Columns : Rows) ? row_bits : 0) |
         ((Fragment::kSwap ? Rows : Columns) ? ~row_bits : 0);
}

template <class Fragment, u32 Count>
inline constexpr u32 kValueRowBits = row_bits(Count, [](u32 i) { return Fragment::row_of(0, i); });

/// Reads nothing, and gives 0, outside the tensor or unless it is `wanted`. A broadcast value is
/// read once.
template <class T, u32 Count, Step Row, Step Column, class Fragment>
Pack<T, Count> load(const Tensor& given, bool wanted, const Fragment& fragment, u32 first) {
  constexpr u32 kRepeats = bits_across<Fragment, Row == Step::none, Column == Step::none>(
      kValueRowBits<Fragment, Count>);
  const Tensor tensor = with_steps<Row, Column>(given);
  const Position origin = fragment.position(0);
  const T* const start = tensor.at<T>(origin.batch, origin.row, origin.column);
  Pack<T, Count> run;
#pragma unroll
  for (u32 i = 0; i < Count; ++i) {
    const Position at = fragment.position(first + i);
    const bool inside = is_inside<Row, Column>(at);
    const i64 offset = (at.row - origin.row) * tensor.row_stride +
                       (at.column - origin.column) * tensor.column_stride;
    run.values[i] = (i & kRepeats) != 0 ? run.values[i & ~kRepeats]
                    : inside && wanted  ? start[offset]
                                        : T{};
  }
  return run;
}

template <class Output, class Stored>
void store(const Stored& bits, const Tensor& d, const Position& at) {
  auto* to = reinterpret_cast<Stored*>(d.at<Output>(at.batch, at.row, at.column));
  if (at.valid) *to = bits;
}

/// Writes finished values straight from registers. Each `Run` of them must be neighbours in memory,
/// aligned, and inside or outside D together, so runs of 1 suit any strides.
template <class Output, u32 Run, class Fragment, class Value, u32 Count>
void store_runs(const Pack<Value, Count>& finished, const Tensor& d, const Fragment& fragment,
                u32 first) {
#pragma unroll
  for (u32 i = 0; i < Count; i += Run) {
    Pack<Value, Run> run;
#pragma unroll
    for (u32 j = 0; j < Run; ++j) run.values[j] = finished.values[i + j];
    store<Output>(narrow<Output>(run), d, fragment.position(first + i));
  }
}

}  // namespace heddle::kernel
