// Heddle's side of against_torch.py: calls on PyTorch's memory and streams. Matrices are packed,
// and weights are n x k.

#include <algorithm>
#include <deque>

#include "harness/row.hpp"
#include "heddle/heddle.hpp"

namespace {

using namespace heddle;

struct Sizes {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  std::int64_t groups;
};

Stream borrowed(void* stream) { return Stream::borrow(Device::named("cuda:0"), stream); }

}  // namespace

extern "C" {

/// Those that `heddle bench` draws.
HEDDLE_API void draw_ends(const Sizes* it, std::int32_t* ends) {
  const harness::Row row{.m = it->m, .n = it->n, .k = it->k, .groups = it->groups};
  if (const auto groups = row.to_case().groups) std::ranges::copy(groups->ends, ends);
}

HEDDLE_API void multiply_groups(const Sizes* it, void* x, void* weights, void* y, void* ends,
                                void* native) {
  Stream stream = borrowed(native);
  gemm(row_major(x, Type::bf16, it->m, it->k),
       column_major(weights, Type::bf16, it->k, it->n).batched(it->groups, it->k * it->n),
       row_major(y, Type::bf16, it->m, it->n), stream,
       {.groups = Groups{row_major(ends, Type::i32, 1, it->groups)}});
}

/// The result lasts as long as the process.
HEDDLE_API const PackedWeights* pack_sparse(const Sizes* it, void* weights, void* native) {
  static auto* const all = new std::deque<PackedWeights>;
  Stream stream = borrowed(native);
  return &all->emplace_back(pack_weights(column_major(weights, Type::f16, it->k, it->n), Type::f16,
                                         stream, {.sparsity = Sparsity::checked}));
}

HEDDLE_API void multiply_sparse(const Sizes* it, void* x, const PackedWeights* weights, void* y,
                                void* native) {
  Stream stream = borrowed(native);
  gemm(row_major(x, Type::f16, it->m, it->k), *weights, row_major(y, Type::f16, it->m, it->n),
       stream);
}
}
