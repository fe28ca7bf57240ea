#include "plan/compression.hpp"

#include <algorithm>
#include <utility>

#include "core/architecture.hpp"
#include "core/error.hpp"
#include "plan/gpu.hpp"

namespace heddle::detail {
namespace {

bool may_compress(const Request& request, bool of_b) {
  const Problem& problem = request.problem;
  const SignalRequest& signals = request.signals;
  const bool is_awaited = signals.kind.waits && signals.kind.of_columns == of_b;
  const bool is_cut =
      problem.grouping == abi::Grouping::k || (problem.grouping == abi::Grouping::rows && !of_b);
  const bool is_summed = problem.epilogue.has(of_b ? Sink::sums_of_b : Sink::sums_of_a);
  return !is_awaited && !is_cut && !is_summed && request.batch_invariant == 0 &&
         !problem.d.empty() && problem.k() > 0 && !problem.scaling.by_span();
}

}  // namespace

std::optional<Compression> compression_for(const Request& request, const Target& target) {
  const Problem& problem = request.problem;
  if (!problem.promised_sparse) return {};
  const bool of_b = *problem.promised_sparse;
  const Architecture& architecture = architecture_of(target);
  const bool has_instruction =
      (architecture.is_hopper() || architecture.sparse_mfma) &&
      form_for(problem.a.type, problem.b.type, true, target) == abi::Form::sparse;
  if (!has_instruction || !may_compress(request, of_b)) return {};

  const Matrix lines = of_b ? problem.b.transposed() : problem.a;
  const auto [rows, k, batch] = lines.shape;
  if (std::cmp_less(k, abi::kSpan) ||
      static_cast<double>(rows * k) * static_cast<double>(batch) > 0x1p40)
    return {};
  Compression it{request, lines, {lines, abi::Form::sparse}, of_b ? problem.epilogue.halves : 1U};
  if (it.bytes() > less_reductions(request).scratch_limit) return {};
  it.product.scratch_limit -= it.bytes();
  Problem& product = it.product.problem;
  product.promised_sparse.reset();
  product.packing = {abi::Form::sparse, of_b};
  (of_b ? product.b : product.a) = it.layout.values.transposed_if(of_b);
  if (!why_fails([&] { plan_gpu(it.product, target, 1); }).empty()) return {};
  return it;
}

}  // namespace heddle::detail
