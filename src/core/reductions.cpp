#include "core/reductions.hpp"

#include <algorithm>
#include <numeric>

namespace heddle::detail {
namespace {

constexpr abi::u32 kGroupSpacing = 2;

/// What is not joined lies along the lines, so that neighbouring threads take neighbours.
Matrix partials_for(Sink sink, const Problem& problem, abi::Granule granule) {
  const std::int64_t rows = abi::ceil_div(problem.m(), joins_rows(sink) ? granule.rows : 1);
  const std::int64_t columns =
      abi::ceil_div(problem.n(), joins_columns(sink) ? granule.columns : 1);
  const Type type = problem.epilogue_type();
  if (problem.grouping ==
      abi::Grouping::rows) {  // One matrix, in which a step in the batch is a gap.
    const std::int64_t all = rows + std::int64_t{kGroupSpacing} * problem.groups;
    return joins_rows(sink)
               ? Matrix{{all, columns}, {columns, 1, kGroupSpacing * columns}, type, kMaxAlignment}
               : Matrix{{rows, columns}, {1, rows, 0}, type, kMaxAlignment};
  }
  const Strides strides =
      joins_rows(sink) ? Strides{columns, 1, rows * columns} : Strides{1, rows, rows * columns};
  return {{rows, columns, problem.batch()}, strides, type, kMaxAlignment};
}

abi::FoldRanges ranges_for(Sink sink, const Problem& problem, abi::Granule granule) {
  if (problem.grouping == abi::Grouping::k && sums_operand(sink)) return {1};
  if (problem.grouping != abi::Grouping::rows || !joins_rows(sink)) return {};
  const std::int64_t width =
      sink == Sink::largest ? abi::ceil_div(problem.n(), granule.columns) : 1;
  return {granule.rows, kGroupSpacing, static_cast<abi::u32>(width)};
}

Matrix source_for(Sink sink, const Problem& problem, const Matrix& partials) {
  Matrix source = sink == Sink::sums_of_a   ? problem.a
                  : sink == Sink::sums_of_b ? problem.b.transposed()
                                            : partials.transposed_if(sink == Sink::column_sums);
  if (sink == Sink::largest) source.shape = {1, source.shape.rows * source.shape.columns};
  const bool of_rows = problem.grouping == abi::Grouping::rows;
  source.shape.batch =
      joins_rows(sink) || sink == Sink::sums_of_b ? problem.products() : problem.batch();
  if (of_rows && joins_rows(sink)) source.strides.batch = 0;
  if (source.type == Type::tf32) source.type = Type::f32;  // Only the matrix units round it.
  return source;
}

}  // namespace

abi::u32 Fold::run() const {
  if (is_ranged() && source.strides.column == 1) return 1;
  const Matrix lines = source.transposed_if(source.strides.column != 1);
  const std::int64_t run = std::min<std::int64_t>(16 / bytes_of(lines.type), 8);
  const std::int64_t steps =
      std::gcd(lines.shape.rows > 1 ? lines.strides.row : 0, lines.strides.batch);
  const bool whole = lines.strides.column == 1 && lines.alignment >= bytes_of(lines.type, run) &&
                     std::gcd(lines.shape.columns, steps) % run == 0;
  return whole ? run : 1;
}

const void* Fold::from(const Arguments& arguments, const std::byte* scratch) const {
  if (source_offset) return scratch + *source_offset;
  return sink == Sink::sums_of_a ? arguments.a : arguments.b;
}

void* Fold::to(const Arguments& arguments, std::byte* scratch) const {
  return target_offset ? scratch + *target_offset : arguments.outputs.at(slot);
}

std::size_t room_for(const Matrix& matrix) {
  const auto [rows, columns, batch] = matrix.shape;
  return abi::round_up(bytes_of(matrix.type, rows * columns * batch), kMaxAlignment);
}

Reductions::Reductions(const Problem& problem, abi::Granule granule) : written(problem.outputs) {
  for (std::size_t slot = 0; slot < written.size(); ++slot) {
    const Sink sink = problem.epilogue.effects[slot].sink;
    const Matrix target =
        written[slot].transposed_if(sink == Sink::column_sums || sink == Sink::sums_of_b);
    if (sink == Sink::store || target.empty()) continue;
    if (reduces_d(sink)) written[slot] = partials_for(sink, problem, granule);
    folds.push_back({sink, slot, source_for(sink, problem, written[slot]), target});
    folds.back().scales =
        problem.scaling.swapped_if(sink == Sink::sums_of_b).a != abi::Scaling::none;
    folds.back().ranges = ranges_for(sink, problem, granule);
    if (!reduces_d(sink)) continue;
    folds.back().source_offset = offsets.at(slot) = scratch_bytes;
    scratch_bytes += room_for(written[slot]);
  }
  if (problem.grouping == abi::Grouping::rows) cleared_bytes = scratch_bytes;
}

Arguments Reductions::redirected(Arguments arguments, std::byte* scratch) const {
  for (std::size_t slot = 0; slot < written.size(); ++slot) {
    if (const auto offset = offsets.at(slot)) arguments.outputs.at(slot) = scratch + *offset;
  }
  return arguments;
}

}  // namespace heddle::detail
