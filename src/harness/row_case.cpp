// The case that a row stands for, and the work in it.

#include <fmt/ranges.h>

#include <algorithm>
#include <random>
#include <set>
#include <vector>

#include "core/error.hpp"
#include "harness/fusions.hpp"
#include "harness/row.hpp"

namespace heddle::harness {
namespace {

Layout layout_of(Type type, Shape shape, char order, std::optional<std::int64_t> leading,
                 std::optional<std::int64_t> stride, std::string_view column) {
  try {
    Layout layout = Layout::stacked(type, shape, order, leading);
    layout.strides.batch = stride.value_or(layout.strides.batch);
    return layout;
  } catch (const Error& error) {
    detail::refuse("{}: {}", column, error.what());
  }
}

void add_scales(Case& problem, std::string_view name) {
  const auto [a, b] = name == "scale_block"
                          ? std::pair<ScaleBlock, ScaleBlock>{{1, 128}, {128, 128}}
                      : name == "scale_row" ? std::pair{ScaleBlock::row(), ScaleBlock::column()}
                                            : std::pair{ScaleBlock::tensor(), ScaleBlock::tensor()};
  // Each span's scales of A are together, and each block of columns' of B, as cuBLASLt wants them.
  problem.scale_a = ScaleLayout::of(problem.a.shape, a, 'c');
  problem.scale_b = ScaleLayout::of(problem.b.shape, b, 'c');
}

/// Four bits have groups of 128 unless the row says otherwise, and a u4 has zero points for them.
void add_packing(Case& problem, const Row& row) {
  PackLayout& packing = problem.packing.emplace();
  if (row.weights == "sparse") packing.sparsity = Sparsity::pruned;
  const std::int64_t group =
      row.group_size.value_or(bits(problem.b.type) == 4 && row.scales.empty() ? 128 : 0);
  if (group == 0) return;
  ScaleLayout scales = ScaleLayout::of(problem.b.shape, {group, 1});
  problem.scale_b = scales;
  scales.values.type = Type::u4;
  if (problem.b.type == Type::u4) packing.zero_points = scales;
}

/// Sorted uniform draws, the same on every machine. The last group ends where the matrix does.
GroupLayout draw_groups(const Row& row) {
  const bool of_k = row.groups_of == "k";
  const auto extent = static_cast<std::int32_t>(of_k ? row.k : row.m);
  std::mt19937_64 random;
  std::vector<std::int32_t> ends(row.groups - 1);
  std::ranges::generate(ends, [&] { return random() % (extent + 1ULL); });
  std::ranges::sort(ends);
  ends.push_back(extent);
  return {of_k ? Groups::Of::k : Groups::Of::rows, ends};
}

Case layouts_of(const Row& row) {
  if (row.groups > 0 && row.batch != 1)
    detail::refuse("batch is {}, but with groups it must be 1", row.batch);
  if (row.groups == 0 && row.groups_of == "k")
    detail::refuse("groups_of is k, but there are no groups");
  if (row.group_size.value_or(0) != 0 && !row.packs())
    detail::refuse("group_size is given, but the weights are not packed");
  const auto& order = row.layout;
  const std::int64_t width = is_gate(row.epilogue) ? row.n / 2 : row.n;
  const auto batch = [&](const char* of) {
    return row.groups > 0 && row.groups_of == of ? row.groups : row.batch;
  };
  Case problem{
      layout_of(row.input, {row.m, row.k, row.batch}, order[0], row.lda, row.stride_a, "lda"),
      layout_of(row.input_b.value_or(row.input), {row.k, row.n, batch("rows")}, order[1], row.ldb,
                row.stride_b, "ldb"),
      layout_of(row.output_type(), {row.m, width, batch("k")}, order[2], row.ldd, row.stride_d,
                "ldd")};
  problem.fusion = fusion_named(row.epilogue, problem.d);
  if (!row.scales.empty()) add_scales(problem, row.scales);
  if (row.packs()) add_packing(problem, row);
  if (row.groups > 0) problem.groups = draw_groups(row);
  return problem;
}

/// An empty group of rows reads none.
std::int64_t matrices_read_of_b(const Case& problem) {
  if (!problem.groups || problem.groups->of == Groups::Of::k) return problem.b.shape.batch;
  std::set ends(problem.groups->ends.begin(), problem.groups->ends.end());
  ends.erase(0);
  return std::ssize(ends);
}

double real(std::int64_t value) { return static_cast<double>(value); }

}  // namespace

void Row::check_layouts() const { layouts_of(*this); }

Case Row::to_case() const {
  if (!lacking.empty()) {
    std::vector<std::string> parts;
    parts.reserve(lacking.size());
    for (const auto& [column, value] : lacking)
      parts.push_back(fmt::format("the {} {}", column, value));
    detail::fail(ErrorCode::unsupported, "this version lacks {}", fmt::join(parts, " and "));
  }
  Case problem = layouts_of(*this);
  problem.alpha = alpha;
  problem.beta = beta;
  if (beta != 0) problem.c = problem.d;
  return problem;
}

double Row::flops() const { return alpha == 0 ? 0 : 2 * real(m * n) * real(k * batch); }

double Row::bytes() const {
  const Case problem = layouts_of(*this);
  const double column = real(m * (stride_a == 0 ? 1 : batch)) * bits(input);
  const double row = real(n * (stride_b == 0 ? 1 : matrices_read_of_b(problem))) *
                     bits(input_b.value_or(input)) *
                     (weights == "sparse" && bits(input_b.value_or(input)) == 16 ? 9.0 / 16 : 1);
  const double inputs = alpha == 0 ? 0 : (column + row) * real(k);
  const auto bits_of = [](const Layout& it) {
    return real(it.shape.rows * it.shape.columns) * real(it.shape.batch) * bits(it.type);
  };
  double others = bits_of(problem.d) * (beta == 0 ? 1 : 2);
  for (const auto* layouts : {&problem.fusion.in, &problem.fusion.out}) {
    for (const Layout& it : *layouts) others += bits_of(it);
  }
  for (const auto& it : {problem.scale_a, problem.scale_b})
    others += it && alpha != 0 ? bits_of(it->values) : 0;
  return (inputs + others) / 8;
}

}  // namespace heddle::harness
