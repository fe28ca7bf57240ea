// The results of the calls across ranks, with the ranks taking turns on one device. nccl_ranks.cpp
// and the Python tests run them side by side.

#include <numeric>

#include "tests/numbers.hpp"
#include "tests/turns.hpp"

namespace heddle::test {
namespace {

using Shares = std::vector<int64_t>;

struct Layer {
  Shares rows;
  int64_t n = 40;
  int64_t k = 32;
  std::optional<bool> overlap = true;
  Type input = Type::bf16;
  Type output = Type::bf16;

  [[nodiscard]] int size() const { return static_cast<int>(rows.size()); }
  [[nodiscard]] int64_t begin(int rank) const {
    return std::reduce(rows.begin(), rows.begin() + rank);
  }
  [[nodiscard]] int64_t m() const { return begin(size()); }
};

/// Two calls with different inputs, the second perhaps replayed from a graph.
void twice(Stream& stream, bool as_graph, const std::function<void()>& call,
           const std::function<void(unsigned seed)>& feed, const std::function<void()>& check) {
  feed(1);
  call();
  check();
  feed(2);
  as_graph ? Graph{stream, call}.replay(stream) : call();
  check();
}

void expect_gathers(Stream& stream, const Layer& layer, std::optional<ScaleBlock> block = {},
                    bool as_graph = false) {
  const Device device = stream.device();
  const auto scales_of = [&](int rank) {
    const auto count = [](int64_t length, int64_t side) {
      return side == ScaleBlock::kAll ? 1 : (length + side - 1) / side;
    };
    const ScaleBlock it = block.value_or(ScaleBlock{});
    return Numbers::random(count(layer.rows[rank], it.rows), count(layer.k, it.columns), 50 + rank)
        .map([&](double value, auto, auto) { return block ? value + 3 + rank : 1; });
  };
  Turns{device, layer.size()}.play([&](Ranks& ranks, bool real) {
    const int rank = ranks.rank();
    const Numbers weights = Numbers::random(layer.k, layer.n, 10 + rank);
    const Numbers bias = Numbers::random(1, layer.n, 20 + rank);
    Numbers whole{layer.m(), layer.k};
    Uploaded shard{device, layer.input, {layer.rows[rank], layer.k}};
    Uploaded kept{device, layer.input, whole};
    Uploaded b{device, layer.input, weights};
    Uploaded bias_there{device, Type::f32, bias};
    Uploaded d{device, layer.output, {layer.m(), layer.n}};
    Uploaded scales{device, Type::f32, scales_of(rank)};
    ParallelOptions options{
        {.epilogue = epilogues::bias(bias_there.view())}, layer.rows, layer.overlap};
    if (block) options.gemm.scale_a = {scales.view(), *block};
    if (rank % 2 == 1) options.gathered = kept.view();

    prepare_all_gather_gemm(shard.view(), b.view(), d.view(), ranks, options);
    twice(
        stream, as_graph,
        [&] { all_gather_gemm(shard.view(), b.view(), d.view(), ranks, stream, options); },
        [&](unsigned seed) {
          whole = Numbers::random(layer.m(), layer.k, seed);
          shard.write(whole.slice(layer.begin(rank), layer.rows[rank]));
        },
        [&] {
          stream.synchronize();
          if (!real) return;
          Numbers scaled{layer.m(), layer.k, {}};
          for (int owner = 0; owner < layer.size(); ++owner) {
            const Numbers factors = scales_of(owner);
            const ScaleBlock it = block.value_or(ScaleBlock{});
            const Numbers part = whole.slice(layer.begin(owner), layer.rows[owner])
                                     .map([&](double x, auto r, auto c) {
                                       return x * factors.at(r / it.rows, c / it.columns);
                                     });
            scaled.values.insert(scaled.values.end(), part.values.begin(), part.values.end());
          }
          const Numbers expected =
              (scaled * weights).map([&](double x, auto, auto c) { return x + bias.at(0, c); });
          EXPECT_EQ(d.differences(expected.rounded(layer.output), stream), 0);
          EXPECT_EQ(options.gathered ? kept.differences(whole, stream) : 0, 0);
        });
  });
}

/// D is relu(3 * sum + 2 * C + bias), and the sums of its columns before the relu are kept too.
void expect_scatters(Stream& stream, const Layer& layer, bool f32_partials = false,
                     bool as_graph = false) {
  const Device device = stream.device();
  const Type sum = layer.output == Type::f64 ? Type::f64 : Type::f32;
  const Type wire = f32_partials || bits(layer.output) == 8 ? sum : layer.output;
  const auto k_of = [&](int rank) { return rank == 2 ? layer.k / 2 : layer.k; };
  const auto a_of = [&](int rank, unsigned seed) {
    return Numbers::random(layer.m(), k_of(rank), 100 * seed + rank);
  };
  // Large enough that bf16 rounds the partial results.
  const auto b_of = [&](int rank) {
    return Numbers::random(k_of(rank), layer.n, rank).map([](double x, auto, auto) {
      return 7 * x;
    });
  };
  Turns{device, layer.size()}.play([&](Ranks& ranks, bool real) {
    const int rank = ranks.rank();
    const Numbers c = Numbers::random(layer.rows[rank], layer.n, 30);
    const Numbers bias = Numbers::random(1, layer.n, 31);
    Uploaded a{device, layer.input, a_of(rank, 0)};
    Uploaded b{device, layer.input, b_of(rank)};
    Uploaded c_there{device, layer.output, c};
    Uploaded d{device, layer.output, c};
    Uploaded bias_there{device, sum, bias};
    Uploaded sums{device, sum, bias};
    const Expr z = acc() + per_column(bias_there.view());
    const ParallelOptions options{{.alpha = 3,
                                   .beta = 2,
                                   .c = c_there.view(),
                                   .epilogue = {relu(z), column_sums(sums.view(), z)}},
                                  layer.rows,
                                  layer.overlap,
                                  {},
                                  f32_partials};

    prepare_gemm_reduce_scatter(a.view(), b.view(), d.view(), ranks, options);
    unsigned seed = 0;
    twice(
        stream, as_graph,
        [&] { gemm_reduce_scatter(a.view(), b.view(), d.view(), ranks, stream, options); },
        [&](unsigned next) { a.write(a_of(rank, seed = next)); },
        [&] {
          stream.synchronize();
          if (!real) return;
          Numbers total = c.map([&](double x, auto, auto j) { return 2 * x + bias.at(0, j); });
          for (int it = 0; it < layer.size(); ++it) {
            const Numbers part = a_of(it, seed).slice(layer.begin(rank), c.rows) * b_of(it);
            total = total + part.map([](double x, auto, auto) { return 3 * x; }).rounded(wire);
          }
          const Numbers expected = total.map([](double x, auto, auto) { return std::max(x, 0.0); });
          EXPECT_EQ(d.differences(expected.rounded(layer.output), stream), 0);
          const Numbers ones{1, c.rows, std::vector<double>(c.rows, 1)};
          EXPECT_EQ(sums.differences(ones * total, stream), 0);
        });
  });
}

HEDDLE_ON_EACH_DEVICE(Parallel);

TEST_P(Parallel, EachShardIsGathered) {
  expect_gathers(stream(), {{128, 128, 128}});
  expect_gathers(stream(), {{300, 0, 70}});
  expect_gathers(stream(), {{100, 28}, 40, 32, false});
}

TEST_P(Parallel, EachRankGetsTheSumOfItsRows) {
  expect_scatters(stream(), {{128, 128}});
  expect_scatters(stream(), {{200, 0, 70, 41}});
}

TEST_P(Parallel, TheHeadOfALongShardGoesFirst) {
  expect_scatters(stream(), {{1024, 1024}, 8, 16});
  expect_scatters(stream(), {{1100, 0, 1030}, 8, 16});
}

TEST_P(Parallel, ManyRanksAreSummedInSeveralPasses) {
  expect_scatters(stream(), {Shares(13, 16), 40, 16, true});
  expect_scatters(stream(), {Shares(17, 8), 40, 16, false});
}

TEST_P(Parallel, EachRanksScalesTravelWithItsRows) {
  const Layer fp8{{300, 100}, 16, 256, true, Type::e4m3, Type::f32};
  for (const ScaleBlock block : kScaleBlocks) expect_gathers(stream(), fp8, block);
}

TEST_P(Parallel, EachRanksScalesApplyToItsOwnProduct) {
  const auto a_of = [](int rank) { return Numbers::random(256, 32, rank); };
  const auto b_of = [](int rank) { return Numbers::random(32, 16, 10 + rank); };
  const auto scales_of = [](int rank) { return Numbers::random(256, 1, 20 + rank); };
  Turns{device(), 2}.play([&](Ranks& ranks, bool real) {
    const int rank = ranks.rank();
    Uploaded a{device(), Type::e4m3, a_of(rank)};
    Uploaded b{device(), Type::e4m3, b_of(rank)};
    Uploaded scales{device(), Type::f32, scales_of(rank)};
    Uploaded d{device(), Type::f32, {128, 16}};
    const ParallelOptions options{{.scale_a = Scales{scales.view(), ScaleBlock::row()}}, {}, true};
    prepare_gemm_reduce_scatter(a.view(), b.view(), d.view(), ranks, options);
    gemm_reduce_scatter(a.view(), b.view(), d.view(), ranks, stream(), options);
    const auto product = [&](int it) {
      const Numbers factors = scales_of(it);
      return (a_of(it) * b_of(it)).map([&](double x, auto r, auto) {
        return x * factors.at(r, 0);
      });
    };
    const auto wrong = d.differences((product(0) + product(1)).slice(128L * rank, 128), stream());
    EXPECT_EQ(real ? wrong : 0, 0);
  });
}

TEST_P(Parallel, PartialResultsCrossInF32OnRequest) {
  expect_scatters(stream(), {{20, 30, 7, 9}, 40, 32, false}, true);
}

TEST_P(Parallel, CallsCanBeCaptured) {
  for (const bool overlap : {true, false}) {
    expect_gathers(stream(), {{300, 0, 70}, 40, 32, overlap}, {}, true);
    expect_scatters(stream(), {{200, 0, 70, 41}, 40, 32, overlap}, false, true);
  }
}

TEST_F(OnCpu, RandomLayersAcrossRanks) {
  std::mt19937 random{10};
  for (int i = 0; i < 24; ++i) {
    Layer layer{Shares(pick(random, {1, 2, 3, 4, 6, 8})), pick(random, {0, 1, 7, 16}),
                pick(random, {0, 1, 6, 16}),
                pick<std::optional<bool>>(random, {true, true, false, {}})};
    for (int64_t& rows : layer.rows) rows = pick(random, {0, 0, 1, 60, 128, 270});
    std::tie(layer.input, layer.output) =
        pick<std::pair<Type, Type>>(random, {{Type::bf16, Type::bf16},
                                             {Type::f64, Type::f64},
                                             {Type::i8, Type::f16},
                                             {Type::f32, Type::f32},
                                             {Type::f16, Type::e4m3}});
    SCOPED_TRACE(fmt::format("case {}: rows {}", i, fmt::join(layer.rows, " ")));
    if (i % 2 == 0) {
      expect_scatters(stream(), layer, i % 3 == 0, i % 5 == 0);
    } else {
      expect_gathers(stream(), layer,
                     layer.input == Type::i8 ? std::optional{ScaleBlock::row()} : std::nullopt,
                     i % 5 == 0);
    }
  }
}

}  // namespace
}  // namespace heddle::test
