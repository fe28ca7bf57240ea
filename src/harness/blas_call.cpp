#include "harness/blas_call.hpp"

#include <algorithm>
#include <charconv>

#include "core/error.hpp"
#include "harness/fusions.hpp"

namespace heddle::harness {
namespace {

using detail::refuse;

/// Drops a leading dimension or a stride that says no more than the default.
BlasMatrix normal(BlasMatrix matrix, Shape shape, std::string_view name) {
  try {
    const Strides stacked = Layout::stacked(Type::f32, shape, matrix.order, matrix.leading).strides;
    if (matrix.leading == (matrix.order == 'r' ? shape.columns : shape.rows))
      matrix.leading.reset();
    if (shape.batch <= 1 || matrix.stride == stacked.batch) matrix.stride.reset();
    return matrix;
  } catch (const Error& error) {
    refuse("{}: {}", name, error.what());
  }
}

/// BLAS's B is Heddle's A.
std::string epilogue_name(const std::vector<std::string>& parts) {
  const std::string whole = fmt::to_string(fmt::join(parts, "_"));
  const auto [scales, name] = scales_and_fusion(whole);
  const std::string first = scales.empty() ? "" : std::string{scales} + "_";
  if (name == "dgelu_bgrad" || name == "bias_gelu_aux_gradient") return first + "dgelu_dbias";
  return name == "bgradb" ? first + "dbias_a" : whole;
}

}  // namespace

Row BlasCall::to_row() const {
  BlasMatrix left = normal(a, {m, k, batch}, "A");
  BlasMatrix right = normal(b, {k, n, batch}, "B");
  BlasMatrix result = normal(d, {m, n, batch}, "D");
  // A column-major D is the row-major product of B and A, each transposed.
  const bool swap = result.order == 'c';
  if (swap) std::swap(left, right);
  for (BlasMatrix* matrix : {&left, &right}) {
    if (swap) matrix->order = matrix->order == 'r' ? 'c' : 'r';
    if (allows_tf32 && matrix->type == "f32") matrix->type = "tf32";
  }

  Row row{.m = swap ? n : m,
          .n = swap ? m : n,
          .k = k,
          .batch = batch,
          .layout = {left.order, right.order, 'r'},
          .lda = left.leading,
          .ldb = right.leading,
          .ldd = result.leading,
          .stride_a = left.stride,
          .stride_b = right.stride,
          .stride_d = result.stride,
          .count = 1,
          .beta = reads_c ? 1.0 : 0.0,
          .lacking = lacking};
  row.set_type("input", left.type);
  if (right.type != left.type) row.set_type("input_b", right.type);
  row.set_type("output", result.type == "tf32" ? "f32" : result.type);
  if (!epilogue.empty()) row.set_epilogue(epilogue_name(epilogue));
  return row;
}

std::optional<Field> NamedValues::find(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (const auto found = by_name.find(name); found != by_name.end())
      return Field{found->first, found->second};
  }
  return {};
}

Field NamedValues::at(std::initializer_list<std::string_view> names) const {
  const std::optional<Field> field = find(names);
  if (!field || field->text.empty()) refuse("{} is missing", *names.begin());
  return *field;
}

std::string NamedValues::word(std::initializer_list<std::string_view> names) const {
  return find(names).value_or(Field{}).word();
}

std::vector<std::string_view> pieces(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> found;
  while (!text.empty()) {
    const std::size_t length = std::min(text.find_first_of(separators), text.size());
    if (length > 0) found.push_back(text.substr(0, length));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return found;
}

char order_under(const Field& transpose) {
  const std::string word = transpose.word();
  const std::string letter = word.starts_with("op_") ? word.substr(3) : word;
  if (letter != "n" && letter != "t" && letter != "c")
    refuse("{} is '{}', but must be N, T or C", transpose.name, transpose.text);
  return letter == "n" ? 'c' : 'r';
}

bool is_nonzero(const Field& number) {
  const char* end = number.text.data() + number.text.size();
  double value = 1;  // It stays if the number is out of range.
  if (std::from_chars(number.text.data(), end, value).ptr != end)
    refuse("{} is '{}', which is not a number", number.name, number.text);
  return value != 0;
}

}  // namespace heddle::harness
