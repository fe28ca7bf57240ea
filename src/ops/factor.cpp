#include "ops/factor.hpp"

#include <algorithm>

#include "core/access.hpp"
#include "core/error.hpp"
#include "core/problem.hpp"

namespace heddle::detail {

Factor::Factor(const ConstView& view, const std::optional<Scales>& scales, Names names,
               GemmOperand of)
    : names(names),
      view(view),
      packed(Access::state(view)),
      data(view.data()),
      scales_(&scales),
      of_(of) {
  matrix = packed != nullptr ? describe_packed() : describe(view, names.matrix);
  if (packed != nullptr && packed->layout.scales && scales)
    refuse("{} is given, but {} was packed with its scales", names.scales, names.matrix);
}

Matrix Factor::describe_packed() const {
  const bool of_b = of_ == GemmOperand::b;
  if ((of_b ? view.strides().row : view.strides().column) != 0) {
    refuse(
        "{} was packed with k along its {}; give pack_weights the operand, or transpose the view",
        names.matrix, of_b ? "columns" : "rows");
  }
  const Matrix values = packed->layout.values.transposed_if(of_b);
  if (view.shape() != values.shape) {
    refuse("{} has batch {}, but was packed with batch {}", names.matrix, view.shape().batch,
           values.shape.batch);
  }
  return values;
}

Factor Factor::half(int half) const {
  Factor it = *this;
  const Shape shape{view.shape().rows, view.shape().columns / 2, view.shape().batch};
  const bool empty = std::min({shape.rows, shape.columns, shape.batch}) == 0;
  it.first_line_ = half * shape.columns;
  it.matrix.shape.columns = shape.columns;
  if (packed == nullptr) {
    it.data =
        advanced(data, empty ? 0 : bytes_of(view.type(), it.first_line_ * view.strides().column));
    it.matrix =
        describe({it.data, view.type(), shape, view.strides(), view.device()}, names.matrix);
  } else if (const abi::Form form = packed->layout.form; form != abi::Form::strips) {
    it.data =
        advanced(data, packed_bytes(matrix.type, form, it.first_line_ * matrix.strides.column));
    it.matrix.alignment = abi::kPackedPiece;
  }
  return it;
}

Factor::Kind Factor::kind() const {
  const std::optional<Scales>& given = *scales_;
  const std::optional block = given ? std::optional{given->block} : std::nullopt;
  if (packed == nullptr) return {block};
  const PackedLayout& layout = packed->layout;
  Kind kind{block, true, packing(), layout.span};
  if (layout.scales) {
    const ScaleBlock of_a{layout.scales_in_blocks ? abi::kSpan : 1, layout.scales->depth};
    kind.block = of_ == GemmOperand::b ? of_a.transposed() : of_a;
  }
  return kind;
}

abi::Scaling Factor::rough_scaling() const {
  const std::optional<ScaleBlock> block = kind().block;
  if (!block) return abi::Scaling::none;
  return (of_ == GemmOperand::b ? block->rows : block->columns) == ScaleBlock::kAll
             ? abi::Scaling::whole_k
             : abi::Scaling::lines;
}

std::optional<OperandScales> Factor::scales(const View& d) const {
  if (rough_scaling() != abi::Scaling::none && d.type() == Type::i32)
    fail(ErrorCode::unsupported, "{} {}, but D is i32; give D a float type",
         *scales_ ? names.scales : names.matrix, *scales_ ? "is given" : "was packed with scales");
  if (packed != nullptr && packed->layout.scales)
    return OperandScales{*packed, *packed->layout.scales, names.scales, of_}.from(first_line_);
  const std::optional<Scales>& given = *scales_;
  if (!given) return {};
  return OperandScales{*given, names.scales, view, of_, d}.from(first_line_);
}

abi::PackedOperand Factor::packing() const {
  if (packed == nullptr || packed->layout.form == abi::Form::plain) return {};
  const PackedLayout& layout = packed->layout;
  return {layout.form, of_ == GemmOperand::b, layout.beside && layout.form != abi::Form::sparse};
}

abi::Table Factor::packed_table() const {
  abi::Table table = packed->layout.beside_table(packed->memory.get());
  table.first_line = first_line_;
  return table;
}

void Factor::check_packed_for(const Factor& other, const View& d) const {
  if (packed == nullptr) return;
  if (other.packed != nullptr) refuse("A and B are both packed, but only one may be");
  if (packed->device != d.device()) {
    refuse("{} was packed for {}, but D is on {}", names.matrix, packed->device.name(),
           d.device().name());
  }
  if (packed->activations != other.matrix.type) {
    refuse("{} was packed for activations of {}, but {} is {}", names.matrix,
           name(packed->activations), other.names.matrix, name(other.matrix.type));
  }
}

Operand Factor::operand() const {
  if (packed == nullptr) return {names.matrix, matrix, data, view.device(), Operand::Use::read};
  const Matrix bytes{{1, static_cast<std::int64_t>(packed->layout.bytes)}, {0, 1}, Type::i8};
  return {names.matrix, bytes, view.data(), view.device(), Operand::Use::read};
}

std::string text(const Factor::Kind& kind) {
  std::string scales = kind.block ? "scales for blocks of " + text(*kind.block) : "no scales";
  if (!kind.packed) return scales;
  return fmt::format(
      "packed {}values{} and {}", kind.packing.form == abi::Form::sparse ? "sparse " : "",
      kind.packing.zero_points ? fmt::format(", zero points for each {} of k,", kind.span) : "",
      scales);
}

}  // namespace heddle::detail
