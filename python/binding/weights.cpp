// quantize and pack_weights.

#include "core/types.hpp"
#include "ops/scales.hpp"
#include "python/binding/module.hpp"
#include "python/binding/operands.hpp"

namespace heddle::python {
namespace {

/// None for any dtype that does not have 4 bits.
std::optional<Type> nibbles_called(const std::string& name) {
  if (name != "int4" && name != "uint4") return {};
  return name == "int4" ? Type::i4 : Type::u4;
}

Type type_of(nb::handle dtype, std::string_view name) {
  const std::string word = dtype_name(dtype, name);
  if (const std::optional<Type> type = nibbles_called(word)) return *type;
  return Array{.name = name, .element = &Element::called(word, name)}.type();
}

Type quantized_type_of(nb::handle dtype) {
  const std::string word = dtype_name(dtype, "dtype");
  if (const std::optional<Type> type = nibbles_called(word)) return *type;
  std::vector<std::string_view> names;
  for (const Element& element : Element::all()) {
    if (!element.type || !detail::info(*element.type).is_fp8()) continue;
    if (element.name == word) return *element.type;
    names.push_back(element.name);
  }
  refuse_type("dtype is {}, but must be {}, int4 or uint4", word, fmt::join(names, ", "));
}

ScaleBlock block_of(nb::handle block) {
  if ((!nb::isinstance<nb::tuple>(block) && !nb::isinstance<nb::list>(block)) ||
      nb::len(block) != 2)
    refuse_type("block must be (rows, columns), where None means all");
  const auto side = [](nb::handle it) {
    if (it.is_none()) return ScaleBlock::kAll;
    const auto size = as<std::int64_t>(it, "a side of block");
    if (size < 1) refuse("a side of block is {}, but must be at least 1, or None for all", size);
    return size;
  };
  return {side(block[0]), side(block[1])};
}

/// Of bytes whose contiguous axis has `length` nibbles.
View nibbles_in(const Array& bytes, Type type, bool along_rows, std::int64_t length) {
  const View lines = along_rows ? bytes.view(type).transposed() : bytes.view(type);
  const View view{lines.data(),
                  type,
                  {lines.shape().rows, length, lines.shape().batch},
                  {2 * lines.strides().row, 1, 2 * lines.strides().batch},
                  lines.device()};
  return along_rows ? view.transposed() : view;
}

nb::tuple quantize_array(nb::handle given, nb::handle dtype, nb::handle given_block) {
  const Type type = quantized_type_of(dtype);
  const ScaleBlock block = block_of(given_block);
  const bool nibbles = bits(type) == 4;
  if (nibbles && block.rows != 1)
    refuse("block is {}, but 4 bits are packed along rows, so it must have 1 row",
           detail::text(block));
  Call call{given, "x"};
  const Array x = call.take(given, "x");
  x.require_rank(2, 3);

  Dims shape = x.shape;
  if (nibbles) shape.back() = (x.columns() + 1) / 2;
  const Held values = call.make(shape, nibbles ? Element::called("uint8", "") : Element::of(type),
                                "the values", !nibbles && x.strides.back() != 1);
  const Shape blocks = detail::blocks_in({x.rows(), x.columns()}, block);
  shape[x.rank() - 2] = blocks.rows;
  shape.back() = blocks.columns;
  // Hopper reads scales fastest if those of each span of k are contiguous.
  const Held scales = call.make(shape, Element::of(Type::f32), "the scales", block.rows == 1);
  const View quantized =
      nibbles ? nibbles_in(values.array, type, false, x.columns()) : values.array.view();
  call.run(
      [&](Stream& stream) { quantize(x.view(), quantized, scales.array.view(), block, stream); });
  return nb::make_tuple(call.result(values), call.result(scales));
}

View view_of_weights(const Array& weights, nb::handle dtype, nb::handle given_k, bool of_b) {
  const Type type = dtype.is_none() ? weights.type() : type_of(dtype, "dtype");
  if (bits(type) != 4) {
    if (type != weights.type())
      refuse_type("weights is {}, but dtype is {}", weights.element->name,
                  dtype_name(dtype, "dtype"));
    if (!given_k.is_none()) refuse("k is given, but only weights of 4 bits need it");
    return weights.view();
  }
  if (weights.element->name != "uint8" && weights.element->name != "int8")
    refuse_type("weights is {}, but for 4 bits it must be uint8 or int8", weights.element->name);
  const std::size_t axis = weights.rank() - (of_b ? 2 : 1);
  const std::int64_t bytes = weights.shape[axis];
  if (bytes > 1 && weights.strides[axis] != 1) {
    refuse("weights has 4 bits, so it must be contiguous along k, which is its {}",
           of_b ? "rows: give the transpose of an array of (n, k / 2)" : "columns");
  }
  const std::int64_t k = given_k.is_none() ? 2 * bytes : as<std::int64_t>(given_k, "k");
  if (k < 0 || k / 2 + k % 2 != bytes)
    refuse("k is {}, but weights has {} bytes along k", k, bytes);
  return nibbles_in(weights, type, of_b, k);
}

/// Without a block, a table has one value along an axis, or one for each line.
std::optional<Scales> take_table(Call& call, nb::handle given, std::string_view name,
                                 nb::handle block, bool of_b) {
  if (given.is_none()) return {};
  Array table = call.take(given, name);
  table.require_rank(0, 3);
  if (table.rank() == 1 && !of_b) table.add_axis(0);
  const View view = table.view();
  if (!block.is_none()) return Scales{view, block_of(block)};
  const Shape lines = (of_b ? view.transposed() : view).shape();
  if (lines.columns != 1) {
    refuse("{} has shape {}, which varies along k, so block must be given, such as {}", name,
           text(table.shape), of_b ? "(128, 1)" : "(1, 128)");
  }
  const ScaleBlock of_a = lines.rows == 1 ? ScaleBlock::tensor() : ScaleBlock::row();
  return Scales{view, of_b ? of_a.transposed() : of_a};
}

Weights pack_array(nb::handle given, nb::handle activations, nb::handle operand, nb::handle dtype,
                   nb::handle k, nb::handle scales, nb::handle zero_points, nb::handle block,
                   nb::handle high_nibble_first, nb::handle sparsity) {
  Call call{given, "weights"};
  const Array weights = call.take(given, "weights");
  weights.require_rank(2, 3);
  if (!block.is_none() && scales.is_none() && zero_points.is_none())
    refuse("block is given, but neither scales nor zero_points is");
  const auto side = one_of<GemmOperand>({"a", "b"}, operand, "operand");
  const bool of_b = side == GemmOperand::b;
  const PackOptions options{side, take_table(call, scales, "scales", block, of_b),
                            take_table(call, zero_points, "zero_points", block, of_b),
                            as<bool>(high_nibble_first, "high_nibble_first"),
                            one_of<Sparsity>({"dense", "checked", "pruned"}, sparsity, "sparsity")};
  const View view = view_of_weights(weights, dtype, k, of_b);
  const Type other = type_of(activations, "activations");
  std::optional<Weights> result;
  call.run([&](Stream& stream) {
    const PackedWeights packed = pack_weights(view, other, stream, options);
    result = Weights{packed, packed, weights.rank() == 3, options.scales.has_value()};
  });
  return *result;  // NOLINT(bugprone-unchecked-optional-access): the work has run.
}

}  // namespace

void define_weights(nb::module_& module) {
  nb::class_<Weights>(module, "PackedWeights", "A constant operand in the form for one device.")
      .def_prop_ro("shape", [](const Weights& it) { return tuple_of(it.shape()); })
      .def_prop_ro("nbytes", [](const Weights& it) { return it.packed.size(); })
      .def_prop_ro("mT", [](Weights it) {
        it.view = it.view.transposed();
        return it;
      });
  module.def("quantize", quantize_array, argument("x"), argument("dtype"),
             argument("block") = nb::make_tuple(nb::none(), nb::none()),
             "Gives (values, scales) in FP8, 'int4' or 'uint4', with a scale for each block.");
  module.def("pack_weights", pack_array, argument("weights"), argument("activations"),
             nb::kw_only(), argument("operand") = "b", argument("dtype") = nb::none(),
             argument("k") = nb::none(), argument("scales") = nb::none(),
             argument("zero_points") = nb::none(), argument("block") = nb::none(),
             argument("high_nibble_first") = false, argument("sparsity") = "dense",
             "Copies a constant operand, for calls whose other one has the dtype `activations`.");
}

}  // namespace heddle::python
