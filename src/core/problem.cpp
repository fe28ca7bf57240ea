#include "core/problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <string_view>
#include <type_traits>

namespace heddle::detail {
namespace {

char layout(const Matrix& matrix) {
  return matrix.row_major() ? 'r' : matrix.column_major() ? 'c' : 's';
}

/// In bytes, of the start of every line. No kernel gains from more than 16.
std::int64_t alignment_class(const Matrix& matrix) {
  const auto [row, column, batch] = matrix.strides;
  const std::int64_t elements = std::gcd(matrix.rows_are_lines() ? row : column, batch);
  return std::gcd(std::min(matrix.alignment, 16), bytes_of(matrix.type, elements));
}

std::string groups_text(const Problem& problem) {
  return problem.groups == 0
             ? ""
             : fmt::format(" groups={}/{}", problem.groups, name_of(problem.grouping));
}

template <class T>
std::size_t hash_of(const T* items, std::size_t count = 1) {
  static_assert(std::has_unique_object_representations_v<T>, "padding would be hashed");
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(items), count * sizeof(T)});
}

template <class T, std::size_t Most>
std::size_t hash_of(const Few<T, Most>& items) {
  return hash_of(items.data(), items.size());
}

}  // namespace

Problem transposed(const Problem& problem) {
  Problem flipped = problem;
  flipped.a = problem.b.transposed();
  flipped.b = problem.a.transposed();
  flipped.d = problem.d.transposed();
  flipped.epilogue = transposed(problem.epilogue);
  flipped.scaling = problem.scaling.swapped_if(true);
  flipped.packing.of_b = problem.packing.any() && !problem.packing.of_b;
  for (Matrix& matrix : flipped.inputs) matrix = matrix.transposed();
  for (Matrix& matrix : flipped.outputs) matrix = matrix.transposed();
  return flipped;
}

std::size_t hash(const Request& request) {
  const Problem& it = request.problem;
  const std::array parts{hash_of(&it.a),         hash_of(&it.b),       hash_of(&it.d),
                         hash_of(it.inputs),     hash_of(it.outputs),  hash_of(it.epilogue.nodes),
                         hash_of(&request.pins), request.scratch_limit};
  return hash_of(&parts);
}

std::string_view name_of(abi::Grouping grouping) {
  return std::array{"none", "rows", "k"}.at(static_cast<std::size_t>(grouping));
}

std::string_view name_of(abi::Form form) {
  return std::array{"plain", "strips", "fragments", "sparse"}.at(static_cast<std::size_t>(form));
}

std::string inputs_name(const Problem& problem) {
  const std::string a{name(problem.a.type)};
  return problem.a.type == problem.b.type ? a : fmt::format("{}_by_{}", a, name(problem.b.type));
}

std::string text(const Problem& problem) {
  return fmt::format("{}x{}x{} batch {} {} -> {} {}{}{}{}", problem.m(), problem.n(), problem.k(),
                     problem.batch(), inputs_name(problem), name(problem.d.type), layout(problem.a),
                     layout(problem.b), layout(problem.d), groups_text(problem));
}

std::string tuning_key(const Request& request) {
  const Problem& problem = request.problem;
  const auto form = [&](const Matrix& matrix) {
    return fmt::format("{}/{}/{}{}", name(matrix.type), layout(matrix), alignment_class(matrix),
                       matrix.shape.batch < problem.products() ? "/broadcast" : "");
  };
  const Program& epilogue = problem.epilogue;
  std::string key = fmt::format(
      "m={} n={} k={} batch={} a={} b={} d={} c={} batch_invariant={} max_sms={}", problem.m(),
      problem.n(), problem.k(), problem.batch(), form(problem.a), form(problem.b), form(problem.d),
      epilogue.has_c ? form(problem.inputs[Program::kC]) : "none", request.batch_invariant,
      request.max_sms);
  if (problem.scaling.by_span()) {
    key += fmt::format(" scaling={}{}", static_cast<int>(problem.scaling.a),
                       static_cast<int>(problem.scaling.b));
  }
  if (problem.fast_accumulation) key += " fast_accumulation";
  if (const auto [packed, of_b, zero_points] = problem.packing; problem.packing.any()) {
    key += fmt::format(" packed={}/{}{}", of_b ? 'b' : 'a', name_of(packed),
                       zero_points ? "/zero_points" : "");
  }
  if (problem.scaling.span != abi::kSpan) key += fmt::format(" span={}", problem.scaling.span);
  if (problem.promised_sparse) key += *problem.promised_sparse ? " sparse=b" : " sparse=a";
  key += groups_text(problem);
  if (epilogue.is_linear()) return key;
  key += " epilogue=" + text(epilogue);
  for (const Matrix& input : problem.inputs)
    key += fmt::format(" in={}/{:d}{:d}", form(input), input.strides.row != 0,
                       input.strides.column != 0);
  for (const Matrix& output : problem.outputs) key += " out=" + form(output);
  return key;
}

}  // namespace heddle::detail
