#pragma once

#include "core/types.hpp"
#include "harness/fusions.hpp"
#include "harness/row.hpp"
#include "tests/support.hpp"

namespace heddle::test {

using harness::Tensors;

inline Layout vector(int64_t length, Type type = Type::bf16, int64_t batch = 1) {
  return Layout::stacked(type, {1, length, batch}, 'r');
}

inline Case fused(Case problem, std::vector<Layout> in, std::vector<Layout> out,
                  std::function<Epilogue(const Tensors&)> build) {
  problem.fusion = {"an epilogue of the test's own", std::move(in), std::move(out),
                    std::move(build)};
  return problem;
}

/// With an epilogue of the suites. For a gate, n is the width of B.
inline Case named(const std::string& epilogue, int64_t m, int64_t n, int64_t k,
                  const std::string& layout = "rcr", Type input = Type::bf16,
                  std::optional<Type> output = {}) {
  harness::Row row{.m = m, .n = n, .k = k, .input = input, .output = output, .layout = layout};
  row.set_epilogue(epilogue);
  return row.to_case();
}

/// `b` is as for A: its lines come first.
inline Case scaled(Case problem, ScaleBlock a, ScaleBlock b) {
  problem.scale_a = harness::ScaleLayout::of(problem.a.shape, a);
  problem.scale_b = harness::ScaleLayout::of(problem.b.shape, b.transposed());
  return problem;
}

/// Each group gets its own B or D.
inline Case grouped(Case problem, Groups::Of of, const std::vector<int>& ends) {
  (of == Groups::Of::rows ? problem.b : problem.d).shape.batch = std::ssize(ends);
  problem.groups = {of, ends};
  return problem;
}

/// B is packed, with scales for each so much of k unless that is 0. A u4 has zero points for them.
inline Case packed(Case problem, Type weights, int64_t group = 0,
                   Sparsity sparsity = Sparsity::dense) {
  problem.b.type = weights;
  problem.packing = {.sparsity = sparsity};
  if (group == 0) return problem;
  problem.scale_b = harness::ScaleLayout::of(problem.b.shape, {group, 1});
  if (weights == Type::u4) {
    problem.packing->zero_points = problem.scale_b;
    problem.packing->zero_points->values.type = Type::u4;
  }
  return problem;
}

inline Case sparse(const Case& problem) {
  return packed(problem, problem.b.type, 0, Sparsity::pruned);
}

/// Every way to reduce, of a value that is not zero outside D. `batch` is that of the targets.
inline Case with_every_reduction(const Case& problem, int64_t batch) {
  const auto [m, n, unused] = problem.d.shape;
  const Type type = detail::info(problem.d.type).sum;
  return fused(problem, {},
               {vector(m, type, batch), vector(n, type, batch), vector(1, type, batch),
                vector(m, type, batch), vector(n, type, batch)},
               [](const Tensors& it) {
                 const Expr y = acc() - 1000;
                 return Epilogue{row_sums(it.out[0], y), column_sums(it.out[1], y),
                                 largest_magnitude(it.out[2], y), sums_of_a(it.out[3]),
                                 sums_of_b(it.out[4])};
               });
}

/// Each kind of epilogue, at the sizes of a model.
inline std::vector<Case> fused_variants() {
  return {named("bias_gelu_aux", 16384, 3072, 768),
          named("bias_residual", 8192, 1024, 4096),
          named("dgelu_dbias", 8192, 4096, 1024, "rrr"),
          named("dbias_a", 768, 3072, 16384, "crr"),
          named("swiglu", 8192, 28672, 4096),
          named("swiglu", 16, 28672, 4096),
          named("masked_silu", 4096, 4096, 4096),
          named("dgelu_dbias", 256, 256, 256, "rcc", Type::f64),
          with_every_reduction(plain(512, 512, 512, "rcr", Type::i8), 1)};
}

/// Each kind of scale and of output, at the sizes of a model.
inline std::vector<Case> fp8_variants(Type input) {
  const auto of = [&](const char* epilogue, int64_t m, int64_t n, int64_t k,
                      Type output = Type::bf16) {
    return named(epilogue, m, n, k, "rcr", input, output);
  };
  Case fast = of("scale_tensor", 8192, 4096, 4096, input);
  fast.fast_accumulation = true;
  Case weights_only = of("scale_row", 16, 4096, 4096);
  weights_only.a.type = Type::bf16;
  return {of("scale_tensor", 8192, 6144, 4096),
          of("scale_row_bias", 16, 4096, 14336),
          of("scale_block", 4096, 7168, 2048),
          of("scale_block", 128, 7168, 16384),
          of("scale_block_swiglu", 4096, 4096, 7168),
          fast,
          weights_only,
          with_every_reduction(scaled(of("none", 4096, 4096, 4096), {1, 128}, {1, 128}), 1)};
}

/// Each form of packed weights, at the sizes of a model.
inline std::vector<Case> packed_variants() {
  return {packed(plain(16, 28672, 4096), Type::i4, 128),
          packed(plain(64, 4096, 14336, "rcr", Type::f16), Type::u4, 32),
          packed(plain(4096, 28672, 4096), Type::i4, 128),
          packed(named("swiglu", 16, 28672, 4096), Type::u4, 128),
          packed(named("bias", 256, 6144, 4096), Type::i8, 4096),
          packed(plain(16, 6144, 4096, "rcr", Type::f16), Type::e4m3, 128),
          packed(plain(16, 4096, 4096, "rcr", Type::e4m3, Type::bf16), Type::i4, 128),
          sparse(plain(8192, 8192, 8192, "rcr", Type::f16)),
          sparse(named("bias_gelu", 16, 14336, 4096))};
}

/// The layers of a mixture of experts, forward and backward.
inline std::vector<Case> grouped_variants() {
  using enum Groups::Of;
  const std::vector<int> few(8);
  const std::vector<int> many(64);
  return {
      grouped(plain(8192, 14336, 4096), rows, few),
      grouped(plain(16384, 7168, 2048, "rrr"), rows, many),
      grouped(plain(256, 2048, 7168), rows, many),
      grouped(named("swiglu", 8192, 28672, 4096), rows, few),
      grouped(named("scale_block", 16384, 2048, 7168, "rcr", Type::e4m3, Type::bf16), rows, many),
      grouped(plain(14336, 4096, 8192, "crr"), k, few),
      grouped(named("dgelu_dbias", 8192, 4096, 1024, "rrr"), rows, few)};
}

}  // namespace heddle::test
