#include "plan/hopper_route.hpp"

#include <algorithm>

#include "core/packed.hpp"
#include "core/types.hpp"

namespace heddle::detail {
namespace {

constexpr std::int64_t kTmaAlignment = 16;
constexpr std::int64_t kMaxBesidesCopies = 63 << 20;  // Padding and partial sums.
constexpr std::int64_t kMaxPaddingBytes = 8 << 20;    // That is there only for speed.
constexpr std::int64_t kTmaStrideLimit = std::int64_t{1} << 40;

bool tma_addresses(const Matrix& lines) {
  const auto allowed = [&](std::int64_t stride) {
    const std::int64_t bytes = bytes_of(lines.type, stride);
    return bytes >= 0 && bytes < kTmaStrideLimit && bytes % kTmaAlignment == 0;
  };
  return lines.row_major() && lines.alignment >= kTmaAlignment && allowed(lines.strides.row) &&
         allowed(lines.strides.batch);
}

/// wgmma transposes only 16-bit types. A group may start anywhere, so it must be whole lines.
bool is_k_major(const Matrix& source, abi::Grouping grouping) {
  if (source.empty() || bits(source.type) != 16) return true;
  return grouping == abi::Grouping::none ? source.rows_are_lines()
                                         : grouping == abi::Grouping::rows;
}

/// `source` is m x k or n x k.
std::optional<Route> route_operand(const Matrix& source, abi::Grouping grouping, std::size_t limit,
                                   std::size_t& used) {
  const bool k_major = is_k_major(source, grouping);
  const Matrix lines = source.transposed_if(!k_major);
  if (source.empty() || tma_addresses(lines)) return Route{lines, lines, {}, k_major, grouping};

  // Lines start on cache lines, unless they are so short or so many that it would waste much.
  const auto [rows, columns, batch] = lines.shape;
  const std::int64_t waste = -bytes_of(lines.type, columns) & 127;
  const bool padded = bytes_of(lines.type, columns) >= 8 * waste &&
                      (waste == 0 || rows * batch <= kMaxPaddingBytes / waste);
  const std::int64_t unit = padded ? 128 : kTmaAlignment;
  const std::int64_t pitch = abi::round_up(columns, unit / bytes_of(lines.type));
  const Matrix packed{
      lines.shape, {pitch, 1, batch > 1 ? rows * pitch : 0}, lines.type, kMaxAlignment};
  std::int64_t bytes = 0;
  if (__builtin_mul_overflow(rows * pitch, bytes_of(lines.type, batch), &bytes) ||
      bytes >= kTmaStrideLimit ||
      static_cast<std::size_t>(abi::round_up(bytes, kMaxAlignment)) > limit - used) {
    return {};
  }
  const std::size_t offset = used;
  used += abi::round_up(bytes, kMaxAlignment);
  return Route{lines, packed, offset, k_major, grouping};
}

/// TMA moves the bytes or the sparse values of whole lines, whose padding is harmless.
Route route_packed(const Matrix& lines, abi::Form form) {
  const Type stored = form == abi::Form::sparse ? lines.type : Type::i8;
  const auto elements = [&](std::int64_t count) {
    return packed_bytes(lines.type, form, count) / bytes_of(stored);
  };
  const std::int64_t pitch = elements(lines.strides.row);
  const Matrix loaded{{lines.shape.rows, pitch, lines.shape.batch},
                      {pitch, 1, elements(lines.strides.batch)},
                      stored,
                      lines.alignment};
  return {loaded, loaded, {}, true, abi::Grouping::none, static_cast<abi::u32>(2 / elements(2))};
}

abi::hopper::Staged staged_form(const Matrix& matrix, bool written, std::size_t slot) {
  const Matrix lines = matrix.transposed_if(!matrix.rows_are_lines());
  // TMA would write past the end of a line that is not a whole number of its units.
  const bool overruns = written && bytes_of(lines.type, lines.shape.columns) % kTmaAlignment != 0;
  return {static_cast<abi::u8>(bytes_of(matrix.type)), matrix.rows_are_lines(),
          tma_addresses(lines) && !overruns, static_cast<abi::u8>(slot)};
}

/// A tensor that is broadcast along rows or columns has no lines for TMA.
abi::hopper::StagedTensors stage_tensors(const Problem& problem) {
  abi::hopper::StagedTensors staged{{staged_form(problem.d, true, 0)}};
  // A main loop needs the rest of the room.
  const std::size_t most = problem.k() == 0 ? std::size(staged.all) : 5;
  const auto offer = [&](abi::hopper::Staged form, abi::u8& count) {
    if (!form.by_tma || form.element_bytes > 4 || staged.count() == most) return;
    staged.all[staged.count()] = form;
    ++count;
  };
  for (std::size_t i = 0; i < problem.outputs.size(); ++i) {
    if (problem.epilogue.effects[i].sink == Sink::store && problem.grouping != abi::Grouping::rows)
      offer(staged_form(problem.outputs[i], true, i), staged.outputs);
  }
  for (std::size_t i = 0; i < problem.inputs.size(); ++i)
    offer(staged_form(problem.inputs[i], false, i), staged.inputs);
  return staged;
}

}  // namespace

abi::RepackConfig Route::repack() const {
  const auto element_bytes = static_cast<abi::u32>(bytes_of(source.type));
  if (!source.rows_are_lines()) return {element_bytes, element_bytes == 4 ? 8U : 16U, 16};
  return {element_bytes, 1, bytes_of(source.type, source.shape.columns) <= 128 ? 4U : 32U};
}

std::optional<Routes> route(const Problem& problem, std::size_t scratch_limit) {
  std::size_t used = 0;
  const abi::PackedOperand packing = problem.packing;
  const auto route_b = [&]() -> std::optional<Route> {
    if (packing.any() && packing.of_b) return route_packed(problem.b.transposed(), packing.form);
    const bool cut = problem.grouping == abi::Grouping::k;
    return route_operand(problem.b.transposed(), cut ? problem.grouping : abi::Grouping::none,
                         scratch_limit, used);
  };
  const std::optional<Route> a =
      packing.any() && !packing.of_b
          ? route_packed(problem.a, packing.form)
          : route_operand(problem.a, problem.grouping, scratch_limit, used);
  const std::optional<Route> b = route_b();
  const bool gated = problem.epilogue.halves == 2;
  const auto up = gated ? route_b() : std::nullopt;
  if (!a || !b || (gated && !up)) return {};
  Routes routes{*a, *b, up, stage_tensors(problem), used};

  std::int64_t spare = kMaxBesidesCopies - static_cast<std::int64_t>(used);
  for (const Route& it : routes.operands()) {
    const auto [rows, columns, batch] = it.source.shape;
    if (it.scratch_offset) spare += bytes_of(it.source.type, rows * columns * batch);
  }
  if (spare < 0) return {};
  routes.scratch_left = std::min<std::size_t>(scratch_limit - used, spare);
  return routes;
}

Routes routes_of(const Request& request) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a choice is made only from routes.
  return route(request.problem, request.scratch_limit).value();
}

}  // namespace heddle::detail
