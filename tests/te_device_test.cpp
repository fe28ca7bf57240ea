// The Transformer Engine entry on each device, in 16 bits and FP8. te_test.c has its whole table.

#include <future>

#include "heddle/te.h"
#include "tests/signals.hpp"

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

TEST_P(TransformerEngine, Fp8HasScalesAndAnAmax) {
  Case problem =
      fused(scaled(plain(80, 48, 272, "rcc", Type::e4m3, Type::e4m3), {}, {}),
            {vector(80), vector(1, Type::f32)}, {vector(1, Type::f32)}, [](const Tensors& it) {
              const Expr z = acc() + per_row(it.in[0]);
              return Epilogue{z * per_matrix(it.in[1]), largest_magnitude(it.out[0], z)};
            });
  problem.b.type = Type::e5m2;
  problem.values = Values::normal;
  Operands it{problem, stream()};
  stream().synchronize();
  const auto first_of = [](std::optional<harness::Buffer>& scales) {
    return scales ? static_cast<float*>(scales->view(0).data()) : nullptr;
  };
  heddle_te_tensor a{.data = it.a.view(0).data(), .dtype = HEDDLE_E4M3};
  heddle_te_tensor b{.data = it.b.view(0).data(), .dtype = HEDDLE_E5M2};
  heddle_te_tensor d{.data = it.d.view(0).data(), .dtype = HEDDLE_E4M3};
  heddle_te_tensor bias{it.in[0].view(0).data(), HEDDLE_BF16};
  const auto run = [&](bool accumulate = false) -> std::string {
    const heddle_status status = heddle_te_gemm(
        &a, &b, &d, &bias, nullptr, 80, 48, 272, 272, 272, 80, HEDDLE_OP_T, HEDDLE_OP_N, false,
        nullptr, 0, accumulate, true, 0, 0, 0, false, nullptr, stream_of(stream()));
    return status == HEDDLE_OK ? "" : heddle_last_error();
  };
  EXPECT_THAT(run(), testing::HasSubstr("a is e4m3, so it needs a scale_inv"));
  a.scale_inv = first_of(it.scale_a);
  b.scale_inv = first_of(it.scale_b);
  d.scale = static_cast<float*>(it.in[1].view(0).data());
  d.amax = static_cast<float*>(it.out[0].view(0).data());
  EXPECT_THAT(run(true), testing::HasSubstr("accumulate is true"));
  EXPECT_EQ(run(), "");
  EXPECT_EQ(check(it).fault, "");
  bias.dtype = HEDDLE_E4M3;
  EXPECT_THAT(run(), testing::HasSubstr("bias is e4m3"));
}

/// D = transpose(A) * B, cut along m or n.
struct Counted {
  Counted(Stream& stream, int m, int n) : operands(plain(m, n, 64, "rcc"), stream) {
    stream.synchronize();
  }

  heddle_status run(int m_split, int n_split, bool producer, FlagArray& counters,
                    int64_t batch = 1) {
    const heddle_te_tensor a{operands.a.view(0).data(), HEDDLE_BF16};
    const heddle_te_tensor b{operands.b.view(0).data(), HEDDLE_BF16};
    const heddle_te_tensor d{operands.d.view(0).data(), HEDDLE_BF16};
    const auto [m, n, unused] = operands.problem.d.shape;
    return heddle_te_batchgemm(&a, &b, &d, nullptr, nullptr, m, n, 64, 64, 64, m, HEDDLE_OP_T,
                               HEDDLE_OP_N, false, nullptr, 0, false, false, 0, m_split, n_split,
                               producer, reinterpret_cast<int32_t*>(counters.data()), batch,
                               stream_of(operands.stream));
  }

  Operands operands;
};

TEST_P(TransformerEngine, AProducerZeroesEveryCounterEvenOfAnEmptyChunk) {
  for (const auto& [n, split] : {std::pair{200, 7}, {5, 7}, {0, 7}, {200, 0}}) {
    Counted call{stream(), 72, n};
    FlagArray counters{device(), 8, 1};
    EXPECT_EQ(call.run(1, split, true, counters), HEDDLE_OK) << heddle_last_error();
    EXPECT_EQ(check(call.operands).fault, "");
    Words expected(8, 1);
    std::fill_n(expected.begin(), std::max(split, 1), 0);
    EXPECT_EQ(counters.read(), expected);
  }
}

TEST_P(TransformerEngine, AConsumerReadsAChunkOnlyOnceItsCounterIsZero) {
  for (const bool along_m : {true, false}) {
    Counted call{stream(), 200, 200};
    Withheld input{along_m ? call.operands.a.view(0) : call.operands.b.view(0).transposed(),
                   stream()};
    FlagArray counters{device(), 3, 1};
    FlagArray zeros{device(), 3};
    const auto run = [&](FlagArray& it) {
      return call.run(along_m ? 3 : 0, along_m ? 0 : 3, false, it);
    };
    Stream feeder{device()};
    run(zeros);
    stream().synchronize();
    std::future<heddle_status> status = std::async(std::launch::async, run, std::ref(counters));
    for (const int chunk : {2, 0, 1}) {
      std::this_thread::sleep_for(std::chrono::milliseconds{5});
      input.give(feeder, chunk * 200 / 3, (chunk + 1) * 200 / 3 - chunk * 200 / 3);
      set_flag(counters.at(0), chunk, feeder);
    }
    EXPECT_EQ(status.get(), HEDDLE_OK);
    EXPECT_EQ(check(call.operands).fault, "");
    EXPECT_THAT(counters.read(), testing::Each(0));
  }
}

TEST_P(TransformerEngine, ACounterThatStaysIsAnErrorOfTheStream) {
  const ShortDeadline restores;
  Counted call{stream(), 200, 200};
  FlagArray counters{device(), 3};
  set_flag(counters.at(), 1);
  EXPECT_EQ(heddle_set_deadline(0), HEDDLE_INVALID_ARGUMENT);
  EXPECT_EQ(heddle_set_deadline(0.02), HEDDLE_OK);
  heddle_status status = call.run(3, 0, false, counters);
  if (on_gpu()) {
    detail::Access::state(stream())->synchronize();  // As the caller's own code would.
    status = heddle_stream_error(stream_of(stream()));
  }
  EXPECT_EQ(status, HEDDLE_TIMEOUT);
  EXPECT_THAT(heddle_last_error(),
              testing::HasSubstr("chunk 1 was not ready by the deadline of 0.02 s"));
  EXPECT_EQ(heddle_stream_error(stream_of(stream())), HEDDLE_OK);
  EXPECT_EQ(call.run(3, 0, false, counters, 2), HEDDLE_INVALID_ARGUMENT);
  EXPECT_EQ(call.run(-1, 0, false, counters), HEDDLE_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace heddle::test
