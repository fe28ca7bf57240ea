// The Transformer Engine entry on each device, in 16 bits. te_test.c has its whole table.

#include "heddle/te.h"
#include "tests/fusions.hpp"

namespace heddle::test {
namespace {

HEDDLE_ON_EACH_DEVICE(TransformerEngine);

heddle_stream stream_of(Stream& stream) {
  const std::string& name = stream.device().name();
  if (name == "cpu") return {};
  return {name.starts_with("hip") ? HEDDLE_HIP : HEDDLE_CUDA, name.back() - '0', stream.native()};
}

/// A batch of two, with A transposed, for a case that describes the same call.
void expect_entry_right(Case problem, Stream& stream, bool grad, std::size_t workspace_bytes) {
  problem.values = Values::normal;
  Operands it{problem, stream};
  Workspace workspace{stream.device(), workspace_bytes};
  stream.synchronize();
  const auto tensor = [](harness::Buffer& buffer) {
    return heddle_te_tensor{buffer.view(0).data(),
                            buffer.layout().type == Type::f32 ? HEDDLE_F32 : HEDDLE_BF16};
  };
  const heddle_te_tensor read = it.in.empty() ? heddle_te_tensor{} : tensor(it.in[0]);
  const std::array all{tensor(it.a), tensor(it.b), tensor(it.d), tensor(it.out[0])};
  const auto& [a, b, d, written] = all;
  const auto [m, n, batch] = problem.d.shape;
  const int64_t k = problem.a.shape.columns;
  EXPECT_EQ(
      heddle_te_batchgemm(&a, &b, &d, grad ? &written : &read, grad ? &read : &written, m, n, k, k,
                          k, m, HEDDLE_OP_T, HEDDLE_OP_N, grad, workspace.data(), workspace.size(),
                          problem.c_is_d, false, 0, 0, 0, false, nullptr, batch, stream_of(stream)),
      HEDDLE_OK)
      << heddle_last_error();
  EXPECT_EQ(check(it).fault, "");
}

TEST_P(TransformerEngine, ForwardAndBothGradients) {
  const Case base = plain(72, 40, 56, "rcc", Type::bf16, Type::bf16, 2);
  expect_entry_right(fused(base, {vector(72, Type::f32)}, {base.d},
                           [](const Tensors& it) {
                             const Expr z = acc() + per_row(it.in[0]);
                             return Epilogue{gelu(z), store(it.out[0], z)};
                           }),
                     stream(), false, 1 << 20);

  for (const std::size_t workspace : {0, 1 << 20}) {
    expect_entry_right(fused(base, {base.d}, {vector(72)},
                             [](const Tensors& it) {
                               const Expr gradient = acc() * gelu_derivative(per_element(it.in[0]));
                               return Epilogue{gradient, row_sums(it.out[0], gradient)};
                             }),
                       stream(), true, workspace);
  }

  Case accumulating = fused(plain(72, 40, 56, "rcc", Type::bf16, Type::f32, 2), {}, {vector(40)},
                            [](const Tensors& it) { return Epilogue{sums_of_b(it.out[0])}; });
  accumulating.c_is_d = true;
  accumulating.beta = 1;
  expect_entry_right(accumulating, stream(), true, 0);
}

}  // namespace
}  // namespace heddle::test
