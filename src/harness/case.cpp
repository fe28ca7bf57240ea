#include "harness/case.hpp"

#include "core/error.hpp"

namespace heddle::harness {
namespace {

std::string text(const Layout& layout) {
  const auto& [type, shape, strides, offset] = layout;
  return fmt::format("{} {}x{}x{} strides {},{},{} offset {}", name(type), shape.rows,
                     shape.columns, shape.batch, strides.row, strides.column, strides.batch,
                     offset);
}

}  // namespace

Layout Layout::stacked(Type type, Shape shape, char order, std::optional<std::int64_t> leading) {
  const bool by_rows = order == 'r';
  const std::int64_t pitch = detail::leading_dimension(
      leading, by_rows ? shape.columns : shape.rows, by_rows ? "row" : "column");
  std::int64_t matrix = 0;
  if (__builtin_mul_overflow(pitch, by_rows ? shape.rows : shape.columns, &matrix)) {
    detail::refuse("the leading dimension is {}, so the matrix spans more than any memory holds",
                   pitch);
  }
  return {type, shape, by_rows ? Strides{pitch, 1, matrix} : Strides{1, pitch, matrix}};
}

GemmOptions with_tensors(GemmOptions options, const Case& problem,
                         const std::function<View(const Layout&)>& view) {
  if (problem.c_is_d) options.c = view(problem.d);
  if (problem.c) options.c = view(*problem.c);
  if (!problem.fusion.build) return options;
  Tensors tensors{view(problem.d)};
  for (const Layout& layout : problem.fusion.in) tensors.in.push_back(view(layout));
  for (const Layout& layout : problem.fusion.out) tensors.out.push_back(view(layout));
  options.epilogue = problem.fusion.build(tensors);
  return options;
}

std::string text(const Case& problem) {
  std::string fusion = problem.fusion.build ? "; " + problem.fusion.text : "";
  for (const Layout& layout : problem.fusion.in) fusion += "; in: " + text(layout);
  for (const Layout& layout : problem.fusion.out) fusion += "; out: " + text(layout);
  return fmt::format("A: {}; B: {}; D: {}; C: {}; alpha {}, beta {}{}", text(problem.a),
                     text(problem.b), text(problem.d),
                     problem.c_is_d ? "D"
                     : problem.c    ? text(*problem.c)
                                    : "none",
                     problem.alpha, problem.beta, fusion);
}

}  // namespace heddle::harness
