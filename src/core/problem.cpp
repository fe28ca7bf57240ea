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

}  // namespace

Problem transposed(const Problem& problem) {
  Problem flipped{
      problem.b.transposed(), problem.a.transposed(), problem.d.transposed(), {}, problem.epilogue};
  std::ranges::transform(problem.tensors, flipped.tensors.begin(), &Matrix::transposed);
  return flipped;
}

std::size_t hash(const Request& request) {
  static_assert(std::has_unique_object_representations_v<Request>, "padding would be hashed");
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(&request), sizeof request});
}

std::string text(const Problem& problem) {
  return fmt::format("{}x{}x{} batch {} {} -> {} {}{}{}", problem.m(), problem.n(), problem.k(),
                     problem.batch(), name(problem.a.type), name(problem.d.type), layout(problem.a),
                     layout(problem.b), layout(problem.d));
}

std::string tuning_key(const Request& request) {
  const Problem& problem = request.problem;
  const auto form = [&](const Matrix& matrix) {
    return fmt::format("{}/{}/{}{}", name(matrix.type), layout(matrix), alignment_class(matrix),
                       matrix.shape.batch < problem.batch() ? "/broadcast" : "");
  };
  return fmt::format("m={} n={} k={} batch={} a={} b={} d={} c={} batch_invariant={} max_sms={}",
                     problem.m(), problem.n(), problem.k(), problem.batch(), form(problem.a),
                     form(problem.b), form(problem.d),
                     problem.epilogue.reads_tensors() ? form(problem.tensors[Expr::kC]) : "none",
                     request.batch_invariant, request.max_sms);
}

}  // namespace heddle::detail
