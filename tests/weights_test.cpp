// Packed weights: dense, of 4 and of 8 bits.

#include <numeric>

#include "tests/signals.hpp"

namespace heddle::test {
namespace {

HEDDLE_ON_EACH_DEVICE(Weights);

// By hand, with no help from the harness. The activations pick out one k each.
TEST_P(Weights, NibblesAreReadAsCheckpointsStoreThem) {
  Workspace bytes{device()};
  Workspace identity{device()};
  Workspace numbers{device()};
  Workspace d{device(), 4 * sizeof(float)};
  bytes.write(std::array<std::uint8_t, 2>{0x7f, 0x08});
  identity.write(std::array<std::uint16_t, 16>{0x3c00, 0, 0, 0, 0, 0x3c00, 0, 0, 0, 0, 0x3c00, 0, 0,
                                               0, 0, 0x3c00});
  numbers.write(std::array<std::uint16_t, 2>{0xb800, 3});  // An f16 of -0.5, and an i8.
  const auto values = [&](Type type, const PackOptions& options) {
    const PackedWeights weights =
        pack_weights(column_major(bytes.data(), type, 4, 1), Type::f16, stream(), options);
    gemm(row_major(identity.data(), Type::f16, 4, 4), weights, row_major(d.data(), Type::f32, 4, 1),
         stream());
    return d.read<float>(stream());
  };
  using testing::ElementsAre;
  EXPECT_THAT(values(Type::i4, {}), ElementsAre(-1, 7, -8, 0));
  EXPECT_THAT(values(Type::u4, {.high_nibble_first = true}), ElementsAre(-1, 7, -8, 0));
  const auto* const first = static_cast<const std::uint16_t*>(numbers.data());
  EXPECT_THAT(values(Type::u4, {.scales = Scales{row_major(first, Type::f16, 1, 1)},
                                .zero_points = Scales{row_major(first + 1, Type::i8, 1, 1)}}),
              ElementsAre(-6, -2, -2.5, 1.5));
}

TEST_P(Weights, EachTypeAndGroupSize) {
  const Case half = plain(24, 136, 416, "rcr", Type::f16, Type::f32);
  const Case brain = plain(72, 136, 416, "crr", Type::bf16, Type::f32);
  for (const Case& problem :
       {packed(brain, Type::i4, 128), packed(half, Type::u4, 32),
        mirrored(packed(brain, Type::u4, 64)), packed(brain, Type::i8, 416),
        packed(half, Type::e5m2, 256),
        packed(plain(24, 136, 416, "rcr", Type::e4m3, Type::f32), Type::i4, 96)})
    expect_right(problem);
}

TEST_P(Weights, EveryByteIsWidenedExactly) {
  std::vector<std::uint8_t> patterns(256);
  std::iota(patterns.begin(), patterns.end(), 0);
  Workspace bytes{device()};
  Workspace one{device()};
  Workspace d{device(), 256 * sizeof(float)};
  bytes.write(patterns);
  for (const auto& [type, activations] : {std::pair{Type::i8, Type::f16},
                                          {Type::i8, Type::bf16},
                                          {Type::e4m3, Type::bf16},
                                          {Type::e5m2, Type::f16}}) {
    std::array<std::byte, 2> unit{};
    harness::encode(activations, 1, unit.data());
    one.write(unit);
    gemm(row_major(one.data(), activations, 1, 1),
         pack_weights(row_major(bytes.data(), type, 1, 256), activations, stream()),
         row_major(d.data(), Type::f32, 1, 256), stream());
    const std::vector<float> found = d.read<float>(stream());
    for (int i = 0; i < 256; ++i) {
      const auto byte = static_cast<std::byte>(i);
      EXPECT_THAT(found[i], testing::NanSensitiveFloatEq(harness::decode(type, &byte)))
          << name(type) << ' ' << i;
    }
  }
}

TEST_P(Weights, DenseOnesOfEachType) {
  for (const Type type : kInputs)
    expect_right(packed(plain(13, 75, 304, "rrr", type, {}, 2), type));
  expect_right(mirrored(packed(plain(1, 75, 304), Type::bf16)));
  expect_right(packed(
      scaled(plain(40, 264, 400, "rrr", Type::e4m3, Type::f32), {1, 128}, {128, 128}), Type::e4m3));
}

TEST_P(Weights, Fp8OfEachFormatTakesTheSmallestGroups) {
  for (const Type type : {Type::e4m3_fnuz, Type::e4m3}) {
    if (emulated() && on_amd()) open(type == Type::e4m3 ? "hip:2" : "hip:0");
    expect_right(packed(plain(16, 64, 256, "rcr", type, Type::f32), type, 32));
  }
}

TEST_P(Weights, GoWithEachCutOfK) {
  std::vector<std::string> cuts{"split=3,parts=parallel"};
  if (on_gpu()) cuts.insert(cuts.end(), {"split=3,parts=serial", "parts=stream,grid=5"});
  if (on_gpu() && on_hopper()) cuts.emplace_back("split=4,cluster_k=2");
  const Case problem = plain(16, 136, 912, "rcr", Type::bf16, Type::f32);
  for (std::size_t i = 0; i < cuts.size(); ++i)
    expect_right(i % 2 == 0 ? packed(problem, Type::u4, 128) : sparse(problem),
                 {.config = Config{cuts[i]}});
}

// The second half starts within a strip, a tile and a block of scales.
TEST_P(Weights, GoWithAGateAndWithGroups) {
  expect_right(packed(named("swiglu", 24, 2 * 75, 272), Type::u4, 64));
  expect_right(sparse(named("swiglu", 24, 2 * 75, 272)));
  expect_right(packed(named("swiglu", 5, 2 * 96, 272), Type::bf16));
  expect_right(packed(grouped(plain(150, 72, 272), Groups::Of::rows, {3, 3, 140}), Type::i4, 128));
}

TEST_P(Weights, AGatesSecondMatrixMayBePackedByItself) {
  Operands gate{packed(plain(8, 40, 256, "rcr", Type::bf16, Type::f32), Type::i4, 128), stream(),
                2};
  const auto result = [&](int set, const Epilogue& epilogue) {
    gemm(gate.a.view(0), gate.packed[set], gate.d.view(0), stream(), {.epilogue = epilogue});
    stream().synchronize();
    return fetch(device(), row_bytes(gate.d.view(0)));
  };
  EXPECT_EQ(result(0, {acc_up(gate.packed[1])}), result(1, {}));
  EXPECT_NE(result(0, {}), result(1, {}));
  Operands other{packed(plain(8, 40, 256), Type::i4, 64), stream()};
  EXPECT_THAT([&] { result(0, {acc_up(other.packed[0])}); },
              refuses("blocks of 64 x 1, but B has"));
}

TEST_P(Weights, GoWithSignalsInAGraph) {
  const Case problem = plain(96, 136, 272);
  for (const Case& each :
       {packed(scaled(problem, {1, 128}, {1, 128}), Type::i4, 128), sparse(problem)}) {
    Operands operands{each, stream()};
    Withheld a{operands.a.view(0), stream()};
    FlagArray arrived{device(), 2};
    FlagArray done{device(), 2};
    Stream sender{device()};
    const GemmOptions options{.signals = {arrived.at(), done.at(), 64}};
    operands.prepare(options);
    const Graph graph{stream(), [&] { operands.multiply(options); }};
    graph.replay(stream());
    for (const int chunk : {0, 1}) {
      a.give(sender, 64L * chunk, 64);
      set_flag(arrived.at(), chunk, sender);
    }
    EXPECT_EQ(check(operands).fault, "");
    EXPECT_EQ(done.read(), Words(2, 1));
  }
}

TEST_P(Weights, ARowsBitsNeedNotDependOnM) {
  for (Case problem : {packed(plain(200, 72, 4224), Type::i4, 128), sparse(plain(200, 72, 4224))}) {
    problem.values = Values::normal;
    Operands operands{problem, stream()};
    const auto first_row = [&](int64_t m) {
      const View a = operands.a.view(0);
      const View d = operands.d.view(0);
      gemm(row_major(a.data(), a.type(), m, 4224), operands.packed[0],
           row_major(d.data(), d.type(), m, 72), stream(), {.batch_invariant = true});
      stream().synchronize();
      return fetch(device(), row_bytes(d, 0, 1));
    };
    EXPECT_EQ(first_row(1), first_row(200));
  }
}

TEST_P(Weights, EmptyOnesGiveZeros) {
  expect_right(packed(plain(8, 8, 0), Type::u4, 128));
  expect_right(packed(plain(8, 0, 64), Type::i4, 32));
}

TEST_P(Weights, WhatDoesNotFitIsRefusedByName) {
  Workspace memory{device(), 1 << 16};
  const auto view = [&](Type type, int64_t rows, int64_t columns) {
    return row_major(memory.data(), type, rows, columns);
  };
  const auto packing = [&](Type type, const PackOptions& options, Type activations = Type::bf16) {
    return [=, this] { pack_weights(view(type, 256, 8), activations, stream(), options); };
  };
  const auto unsupported = [](const char* words) { return fails(ErrorCode::unsupported, words); };
  const Scales groups{view(Type::f32, 2, 8), {128, 1}};
  EXPECT_THAT(packing(Type::i4, {.scales = Scales{view(Type::f32, 6, 8), {48, 1}}}),
              refuses("the group size along k is 48"));
  EXPECT_THAT(packing(Type::i4, {.scales = Scales{view(Type::f32, 2, 8), {0, 1}}}),
              refuses("the group size along k is 0"));
  EXPECT_THAT(packing(Type::i4, {.scales = Scales{view(Type::f32, 2, 8), {64, 1}}}),
              refuses("scales is 2 x 8, but must be 4 x 8"));
  EXPECT_THAT(packing(Type::i4, {.scales = Scales{view(Type::i8, 1, 1)}}),
              unsupported("scales is i8"));
  EXPECT_THAT(packing(Type::u4, {.zero_points = groups}), unsupported("zero_points is f32"));
  EXPECT_THAT(packing(Type::i4, {.zero_points = groups}), refuses("weights is i4, not u4"));
  EXPECT_THAT(packing(Type::i8, {.high_nibble_first = true}), refuses("high_nibble_first"));
  EXPECT_THAT(packing(Type::i4, {}, Type::f32), unsupported("do not go with activations of f32"));
  EXPECT_THAT(packing(Type::i4, {.sparsity = Sparsity::pruned}), unsupported("sparsity"));
  EXPECT_THAT(packing(Type::f32, {.scales = groups}, Type::f32),
              unsupported("scales varies along k"));
  EXPECT_THAT([&] { const Graph graph(stream(), packing(Type::i4, {})); },
              refuses("cannot be captured"));

  const PackedWeights weights =
      pack_weights(view(Type::i4, 256, 8), Type::bf16, stream(), {.scales = groups});
  const ConstView b = weights;
  const auto preparing = [&](const ConstView& x, const ConstView& y,
                             const GemmOptions& options = {}) {
    return [=] { prepare(x, y, view(Type::f32, x.shape().rows, y.shape().columns), options); };
  };
  const View a = view(Type::bf16, 4, 256);
  EXPECT_THAT(preparing(a, view(Type::i4, 256, 8)),
              unsupported("B is i4, which only pack_weights takes"));
  EXPECT_THAT(preparing(view(Type::f16, 4, 256), b),
              refuses("packed for activations of bf16, but A is f16"));
  EXPECT_THAT(preparing(view(Type::bf16, 4, 8), b.transposed()),
              refuses("B was packed with k along its columns"));
  EXPECT_THAT(preparing(b.transposed(), b), refuses("both packed"));
  EXPECT_THAT(preparing(a, b.batched(2, 0)), refuses("was packed with batch 1"));
  EXPECT_THAT(preparing(a, b, {.scale_b = groups}), refuses("was packed with its scales"));
  EXPECT_THAT(preparing(a, b, {.provider = Provider::vendor}), unsupported("the vendor provider"));
  EXPECT_THAT(preparing(a, b, {.epilogue = {sums_of_b(view(Type::f32, 1, 8))}}),
              unsupported("sums_of_b"));
  EXPECT_THAT(
      preparing(view(Type::bf16, 256, 8), view(Type::bf16, 8, 8), {.epilogue = {per_element(b)}}),
      refuses("is packed weights"));
  if (!on_gpu()) return;
  EXPECT_THAT([&] { prepare(a, b, View{nullptr, Type::f32, {4, 8}, {8, 1}, Device::cpu()}); },
              refuses("B was packed for " + device().name()));
}

HEDDLE_ON_EACH_DEVICE(SparseWeights);

TEST_P(SparseWeights, EitherOperandPackedOrPromised) {
  for (int i = 0; i < 6; ++i) {
    if (emulated() && on_amd()) open("hip:" + std::to_string(i % 3));
    Case problem = sparse(plain(40, 136, i < 4 ? 416 : 275, i % 3 == 0 ? "rcr" : "crr",
                                i % 2 == 0 ? Type::f16 : Type::bf16));
    if (i >= 2) problem.packing->sparsity = Sparsity::checked;
    problem.packing->per_call = i >= 4;
    expect_right(i % 2 == 0 ? problem : mirrored(problem));
  }
}

TEST_P(SparseWeights, OtherTypesArePrunedToo) {
  for (const Type type : {Type::i8, Type::e4m3, Type::f32})
    expect_right(sparse(plain(9, 40, 144, "rcr", type, Type::f32)));
}

TEST_P(SparseWeights, ThePromiseHoldsAtEveryScratchLimit) {
  Case problem = sparse(named("swiglu", 24, 2 * 72, 256));
  problem.packing = {.sparsity = Sparsity::checked, .per_call = true};
  expect_right(problem);
  expect_right(problem, {.scratch = {.limit = 0}});
  // Room for the parts of k, or for the copy, but not for both.
  GemmOptions split{.config = Config{on_gpu() ? "split=2,parts=parallel,cluster_k=1" : "split=2"}};
  split.scratch.limit = prepare_for(problem, device(), split).scratch_bytes - (on_gpu() ? 1 : 0);
  expect_right(problem, split);
}

TEST_P(SparseWeights, TheFirstFourThatIsTooFullIsNamedOrSpoilsItsColumn) {
  constexpr std::uint16_t kOne = 0x3c00;
  constexpr int kDepth = 256;
  std::vector<std::uint16_t> columns(2UL * 40 * kDepth, 0x8000);  // Minus zero is a zero.
  for (const int first : {(40 + 7) * kDepth + 200, (40 + 7) * kDepth + 241, (40 + 30) * kDepth})
    std::fill_n(&columns[first], 3, kOne);
  Workspace memory{device()};
  Workspace ones{device()};
  Workspace d{device(), 80 * sizeof(float)};
  memory.write(columns);
  ones.write(std::vector(kDepth, kOne));
  const View b = column_major(memory.data(), Type::f16, kDepth, 40).batched(2, 40L * kDepth);
  EXPECT_THAT([&] { pack_weights(b, Type::f16, stream(), {.sparsity = Sparsity::checked}); },
              refuses("column 7 of matrix 1 has more than two non-zeros in rows 200 to 203"));

  gemm(row_major(ones.data(), Type::f16, 1, kDepth), b,
       row_major(d.data(), Type::f32, 1, 40).batched(2, 40), stream(), {.sparse = GemmOperand::b});
  const std::vector<float> sums = d.read<float>(stream());
  EXPECT_EQ(std::ranges::count(sums, 0), 78);
  EXPECT_THAT(sums[47], testing::AnyOf(6, testing::IsNan()));
}

}  // namespace
}  // namespace heddle::test
