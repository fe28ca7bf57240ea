#include "core/packed.hpp"

#include <bit>
#include <numeric>

#include "core/access.hpp"
#include "core/architecture.hpp"
#include "core/types.hpp"

namespace heddle::detail {
namespace {

using abi::Form;

/// In elements. Long lines start on cache lines.
std::int64_t packed_pitch(Type type, Form form, std::int64_t k) {
  if (form == Form::strips) return abi::round_up(k, 2);
  if (form != Form::plain) return abi::round_up(k, abi::kSpan);
  return abi::round_up(k, (bytes_of(type, k) >= 1024 ? 128 : 16) / bytes_of(type));
}

std::int64_t padded_lines(Form form, std::int64_t lines) {
  return abi::round_up(lines, form == Form::strips ? abi::kStripLines : 1);
}

}  // namespace

abi::pack::Source source_of(const Matrix& matrix, const void* data, bool high_nibble_first) {
  using enum abi::pack::Encoding;
  const TypeInfo& type = info(matrix.type);
  return {matrix.tensor(data), static_cast<abi::u32>(type.bits),
          type.type == Type::u4     ? natural
          : type.integer()          ? twos_complement
          : type.type == Type::bf16 ? bfloat
          : type.fp8.fnuz()         ? fnuz
                                    : ieee,
          high_nibble_first};
}

Form form_for(Type weights, Type activations, bool sparse, const Target& target) {
  const Architecture* gpu = find_architecture(target.architecture);
  if (gpu == nullptr) return Form::strips;
  if (sparse && weights == activations && bits(weights) == 16) return Form::sparse;
  const bool converted = bits(weights) == 8 && bits(activations) == 16 && gpu->is_hopper();
  return converted || bits(weights) == 4 ? Form::fragments : Form::plain;
}

std::int64_t packed_bytes(Type type, Form form, std::int64_t count) {
  return bytes_of(type, form == Form::sparse ? count / 2 : count);
}

PackedLayout::PackedLayout(const Matrix& weights, Form form, std::optional<ScaleBlock> scale_block,
                           std::optional<ScaleBlock> zero_block)
    : form(form) {
  const auto [lines, k, batch] = weights.shape;
  const Type type = bits(weights.type) == 4 ? Type::u4 : weights.type;
  const std::int64_t pitch = packed_pitch(type, form, k);
  const std::int64_t each = padded_lines(form, lines) * pitch;
  values = {weights.shape, {pitch, 1, batch > 1 ? each : 0}, type, kMaxAlignment};
  bytes = abi::round_up(packed_bytes(type, form, each * batch), kMaxAlignment);

  const auto varies = [&](const std::optional<ScaleBlock>& it) { return it && it->columns < k; };
  for (const auto& block : {scale_block, zero_block}) {
    if (block && varies(block)) span = std::gcd(span, block->columns);
  }
  if (scale_block) {
    scales = varies(scale_block) ? add_part(Type::f32, span, abi::ceil_div(k, span))
                                 : add_part(Type::f32, ScaleBlock::kAll, 1);
    scales_in_blocks = scale_block->rows % abi::kSpan == 0;
  }
  if (zero_block) beside = add_part(Type::f32, span, abi::ceil_div(k, span));
  if (form == Form::sparse)
    beside = add_part(Type::f64, abi::kPlacesDepth, pitch / abi::kPlacesDepth);
}

PackedLayout::Part PackedLayout::add_part(Type type, std::int64_t depth, std::int64_t columns) {
  const auto [lines, k, batch] = values.shape;
  const Part part{
      {{lines, columns, batch}, {1, lines, batch > 1 ? lines * columns : 0}, type, kMaxAlignment},
      depth,
      bytes};
  bytes += abi::round_up(bytes_of(type, lines * columns * batch), kMaxAlignment);
  return part;
}

abi::Table PackedLayout::Part::table(const void* memory) const {
  return {matrix.tensor(advanced(memory, static_cast<std::int64_t>(offset))), 0, 0,
          static_cast<abi::u16>(std::countr_zero<abi::u64>(depth))};
}

abi::pack::Values PackedLayout::job(abi::pack::Source from, void* memory,
                                    abi::pack::Surplus surplus) const {
  const auto [lines, k, batch] = values.shape;
  return {from,
          static_cast<abi::u32>(lines),
          static_cast<abi::u32>(k),
          static_cast<abi::u32>(batch),
          values.tensor(memory),
          static_cast<abi::u32>(padded_lines(form, lines)),
          static_cast<abi::u32>(values.strides.row),
          beside_table(memory).values,
          form,
          surplus};
}

ConstView Packed::view() const {
  ConstView lines{memory.get(), type, layout.values.shape, {1, 0, 0}, device};
  Access::state(lines) = this;
  return of_b ? lines.transposed() : lines;
}

}  // namespace heddle::detail
