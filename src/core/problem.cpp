#include "core/problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <string_view>
#include <type_traits>

namespace heddle::detail {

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
  const auto layout = [](const Matrix& matrix) {
    return matrix.row_major() ? 'r' : matrix.column_major() ? 'c' : 's';
  };
  return fmt::format("{}x{}x{} batch {} {} -> {} {}{}{}", problem.m(), problem.n(), problem.k(),
                     problem.batch(), name(problem.a.type), name(problem.d.type), layout(problem.a),
                     layout(problem.b), layout(problem.d));
}

}  // namespace heddle::detail
