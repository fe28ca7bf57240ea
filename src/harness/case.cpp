#include "harness/case.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"
#include "ops/scales.hpp"

namespace heddle::harness {
namespace {

std::string text(const Layout& layout) {
  const auto& [type, shape, strides, offset] = layout;
  return fmt::format("{} {}x{}x{} strides {},{},{} offset {}", name(type), shape.rows,
                     shape.columns, shape.batch, strides.row, strides.column, strides.batch,
                     offset);
}

std::string text(const std::optional<ScaleLayout>& scales) {
  if (!scales) return "";
  return fmt::format(", scaled per {} by {}", detail::text(scales->block), text(scales->values));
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

ScaleLayout ScaleLayout::of(Shape matrix, ScaleBlock block, char order) {
  return {Layout::stacked(Type::f32, detail::blocks_in(matrix, block), order), block};
}

std::pair<std::int64_t, std::int64_t> GroupLayout::range(std::int64_t group,
                                                         std::int64_t extent) const {
  const auto end_of_first = [&](std::int64_t count) {
    return count == 0 ? 0
                      : std::clamp<std::int64_t>(
                            *std::max_element(ends.begin(), ends.begin() + count), 0, extent);
  };
  return {end_of_first(group), end_of_first(group + 1)};
}

std::pair<std::int64_t, std::int64_t> range_of(const Case& problem, Groups::Of of,
                                               std::int64_t product) {
  const std::int64_t extent = of == Groups::Of::k ? problem.a.shape.columns : problem.a.shape.rows;
  if (problem.groups && problem.groups->of == of) return problem.groups->range(product, extent);
  return {0, extent};
}

Case mirrored(Case problem) {
  const auto flip = [](Layout& it) {
    std::swap(it.shape.rows, it.shape.columns);
    std::swap(it.strides.row, it.strides.column);
  };
  std::swap(problem.a, problem.b);
  std::swap(problem.scale_a, problem.scale_b);
  for (Layout* it : {&problem.a, &problem.b, &problem.d}) flip(*it);
  if (problem.c) flip(*problem.c);
  const auto flip_table = [&](std::optional<ScaleLayout>& it) {
    if (!it) return;
    flip(it->values);
    it->block = it->block.transposed();
  };
  flip_table(problem.scale_a);
  flip_table(problem.scale_b);
  if (!problem.packing) return problem;
  flip_table(problem.packing->zero_points);
  problem.packing->operand = GemmOperand::a;
  return problem;
}

std::optional<PackRequest> pack_request(const Case& problem, const ViewOf& view) {
  if (!problem.packing || problem.packing->per_call) return {};
  const PackLayout& it = *problem.packing;
  const bool of_b = it.operand == GemmOperand::b;
  const auto table = [&](const std::optional<ScaleLayout>& layout) {
    return layout ? std::optional{Scales{view(layout->values), layout->block}} : std::nullopt;
  };
  return PackRequest{view(of_b ? problem.b : problem.a),
                     (of_b ? problem.a : problem.b).type,
                     {it.operand, table(of_b ? problem.scale_b : problem.scale_a),
                      table(it.zero_points), it.high_nibble_first, it.sparsity}};
}

GemmOptions with_tensors(GemmOptions options, const Case& problem, const ViewOf& view) {
  options.alpha = problem.alpha;
  options.beta = problem.beta;
  options.fast_accumulation = problem.fast_accumulation;
  if (const auto& it = problem.scale_a; it && !problem.packs(GemmOperand::a))
    options.scale_a = Scales{view(it->values), it->block};
  if (const auto& it = problem.scale_b; it && !problem.packs(GemmOperand::b))
    options.scale_b = Scales{view(it->values), it->block};
  if (const auto& it = problem.groups) options.groups = Groups{view(it->layout), it->of};
  if (const auto& it = problem.packing; it && it->per_call) options.sparse = it->operand;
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
  if (const auto& it = problem.groups)
    fusion += fmt::format("; {} end at {}", it->of == Groups::Of::k ? "k" : "rows", it->ends);
  if (const auto& it = problem.packing) {
    fusion += fmt::format(
        "; {} is {}, {}{}{}", it->operand == GemmOperand::a ? 'A' : 'B',
        it->per_call ? "promised sparse" : "packed",
        std::array{"dense", "checked", "pruned"}.at(static_cast<std::size_t>(it->sparsity)),
        it->high_nibble_first ? ", high nibble first" : "",
        it->zero_points ? ", zero points" + text(it->zero_points) : "");
  }
  return fmt::format(
      "A: {}; B: {}; D: {}; C: {}; alpha {}, beta {}{}{}", text(problem.a) + text(problem.scale_a),
      text(problem.b) + text(problem.scale_b), text(problem.d),
      problem.c_is_d ? "D"
      : problem.c    ? text(*problem.c)
                     : "none",
      problem.alpha, problem.beta, problem.fast_accumulation ? "; fast accumulation" : "", fusion);
}

}  // namespace heddle::harness
