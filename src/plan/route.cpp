#include "plan/route.hpp"

#include <cstdlib>

#include "core/types.hpp"

namespace heddle::detail {
namespace {

using abi::hopper::Transfer;

constexpr std::int64_t kTmaAlignment = 16;
constexpr std::int64_t kTmaStrideLimit = std::int64_t{1} << 40;

bool rows_are_lines(const Matrix& matrix) {
  return std::abs(matrix.strides.column) <= std::abs(matrix.strides.row);
}

bool tma_addresses(const Matrix& lines) {
  const auto allowed = [&](std::int64_t stride) {
    const std::int64_t bytes = bytes_of(lines.type, stride);
    return bytes >= 0 && bytes < kTmaStrideLimit && bytes % kTmaAlignment == 0;
  };
  return lines.row_major() && lines.alignment >= kTmaAlignment && allowed(lines.strides.row) &&
         allowed(lines.strides.batch);
}

Route route_operand(const Matrix& source, std::size_t limit, std::size_t& used) {
  const bool k_major = source.empty() || rows_are_lines(source);
  const Matrix lines = source.transposed_if(!k_major);
  if (source.empty() || tma_addresses(lines)) return {source, source, {}, Transfer::tma, k_major};

  // Long lines start on cache lines. Short ones would waste too much on that.
  const auto [rows, columns, batch] = lines.shape;
  const std::int64_t pitch = abi::round_up(columns, columns < 512 ? 8 : 64);
  const Matrix packed{
      lines.shape, {pitch, 1, batch > 1 ? rows * pitch : 0}, lines.type, kMaxAlignment};
  std::int64_t bytes = 0;
  if (__builtin_mul_overflow(rows * pitch, bytes_of(lines.type, batch), &bytes) ||
      bytes >= kTmaStrideLimit ||
      static_cast<std::size_t>(abi::round_up(bytes, kMaxAlignment)) > limit - used) {
    return {source, source, {}, Transfer::elements, k_major};
  }
  const std::size_t offset = used;
  used += abi::round_up(bytes, kMaxAlignment);
  return {source, packed.transposed_if(!k_major), offset, Transfer::tma, k_major};
}

abi::hopper::Output route_output(const Matrix& d) {
  const bool row_major = rows_are_lines(d);
  const Matrix lines = d.transposed_if(!row_major);
  // TMA would write past the end of a line that is not a whole number of its units.
  const bool whole_units = bytes_of(d.type, lines.shape.columns) % kTmaAlignment == 0;
  const auto element_bytes = static_cast<abi::u32>(bytes_of(d.type));
  if (tma_addresses(lines) && whole_units) return {element_bytes, row_major, Transfer::tma};
  return {element_bytes, row_major, Transfer::elements};
}

}  // namespace

Routes route(const Problem& problem, std::size_t scratch_limit) {
  std::size_t used = 0;
  const Route a = route_operand(problem.a, scratch_limit, used);
  const Route b = route_operand(problem.b.transposed(), scratch_limit, used);
  return {a, b, route_output(problem.d), used};
}

}  // namespace heddle::detail
