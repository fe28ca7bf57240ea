// The calls across ranks, with the ranks taking turns on one device. nccl_ranks.cpp and the Python
// tests run them side by side.

#include <atomic>
#include <deque>
#include <map>
#include <numeric>
#include <thread>

#include "tests/numbers.hpp"
#include "tests/support.hpp"

namespace heddle::test {
namespace {

using namespace std::chrono_literals;
using Shares = std::vector<int64_t>;

/// What a rank sends never depends on what it receives. So all ranks run once to leave their
/// messages here, and then again to be given them, late.
class Turns {
 public:
  Turns(Device device, int size) : device_(device), size_(size) {}

  /// `part` is told whether what it receives is real, and its results count.
  void play(const std::function<void(Ranks&, bool)>& part) {
    for (const bool real : {false, true}) {
      for (int rank = 0; rank < size_; ++rank) {
        SCOPED_TRACE(fmt::format("rank {} of {}", rank, size_));
        sent_ = received_ = std::vector<std::size_t>(size_);
        exchanges = 0;
        Ranks ranks{device_, rank, size_, [=, this](auto sends, auto receives, Stream& stream) {
                      exchange(rank, real, sends, receives, stream);
                    }};
        part(ranks, real);
        for (int peer = 0; real && peer < size_; ++peer)
          EXPECT_EQ(received_[peer], (post_[{peer, rank}].size()));
      }
    }
  }

  int exchanges = 0;  // Of the rank whose turn it is.

 private:
  void exchange(int rank, bool real, std::span<const Message> sends,
                std::span<const Message> receives, Stream& stream) {
    ++exchanges;
    for (const auto& [peer, data, bytes] : sends) {
      std::deque<Workspace>& line = post_[{rank, peer}];
      if (!real) line.emplace_back(device_, bytes);
      stream.copy(line.at(sent_[peer]++).data(), data, bytes);
    }
    if (real) stream.enqueue([] { std::this_thread::sleep_for(2ms); });
    for (const auto& [peer, data, bytes] : receives) {
      if (real) {
        const Workspace& message = post_[{peer, rank}].at(received_[peer]++);
        ASSERT_EQ(message.size(), bytes);
        stream.copy(data, message.data(), bytes);
      } else if (exchanges == 1) {
        stream.copy(data, sends[0].data, bytes);  // The peers agree with the first prepare.
      }
    }
  }

  Device device_;
  int size_;
  std::map<std::pair<int, int>, std::deque<Workspace>> post_;
  std::vector<std::size_t> sent_, received_;
};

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

TEST_P(Parallel, EachRanksScalesTravelWithItsRows) {
  const Layer fp8{{300, 100}, 16, 256, true, Type::e4m3, Type::f32};
  for (const ScaleBlock block : kScaleBlocks) expect_gathers(stream(), fp8, block);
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
    Layer layer{Shares(pick(random, {1, 2, 3, 4, 5, 8})), pick(random, {0, 1, 7, 16}),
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

ConstView absent(Type type, int64_t rows, int64_t columns) {
  return {nullptr, type, {rows, columns}, {columns, 1}};
}
View absent_d(int64_t rows, int64_t columns, Type type = Type::bf16) {
  return {nullptr, type, {rows, columns}, {columns, 1}};
}

ParallelPlan prepare_gather(Ranks& ranks, int64_t rows, int64_t n, int64_t k,
                            const ParallelOptions& options = {}, Type type = Type::bf16) {
  return prepare_all_gather_gemm(absent(type, rows, k), absent(type, k, n),
                                 absent_d(rows * ranks.size(), n), ranks, options);
}

ParallelPlan prepare_scatter(Ranks& ranks, int64_t rows, int64_t n, int64_t k,
                             const ParallelOptions& options = {}, Type d = Type::bf16) {
  return prepare_gemm_reduce_scatter(absent(Type::bf16, rows * ranks.size(), k),
                                     absent(Type::bf16, k, n), absent_d(rows, n, d), ranks,
                                     options);
}

/// Every peer sends what this rank does.
void echo(std::span<const Message> sends, std::span<const Message> receives, Stream& stream) {
  for (std::size_t i = 0; i < receives.size(); ++i)
    stream.copy(receives[i].data, sends[i].data, receives[i].bytes);
}

TEST_P(Parallel, OverlapsOnlyWhereThatPays) {
  Ranks ranks{device(), 0, 8, echo};
  const ParallelPlan large = prepare_gather(ranks, 1024, 1280, 8192);
  EXPECT_TRUE(large.overlaps);
  EXPECT_GE(large.scratch_bytes, 8192 * 8192 * 2);
  EXPECT_FALSE(prepare_gather(ranks, 16, 1280, 8192).overlaps);
  EXPECT_FALSE(prepare_gather(ranks, 1024, 1280, 8192, {.overlap = false}).overlaps);
  if (!on_hopper()) return;
  EXPECT_LE(large.gemm.grid, 132 - 25);
  EXPECT_FALSE(prepare_gather(ranks, 1024, 65536, 8192).overlaps) << "the SMs are worth more";
}

TEST_F(OnCpu, SmallCallsTakeOneExchange) {
  Turns turns{device(), 4};
  turns.play([&](Ranks& ranks, bool) {
    Uploaded x{device(), Type::f32, {2, 8}};
    Uploaded w{device(), Type::f32, {8, 8}};
    Uploaded h{device(), Type::f32, {8, 8}};
    prepare_all_gather_gemm(x.view(), w.view(), h.view(), ranks);
    all_gather_gemm(x.view(), w.view(), h.view(), ranks, stream());
    gemm_reduce_scatter(h.view(), w.view(), x.view(), ranks, stream());
    stream().synchronize();
    EXPECT_EQ(turns.exchanges, 3);
  });
}

TEST_F(OnCpu, PrepareNamesWhatTheRanksDisagreeOn) {
  using Prepare = std::function<void(Ranks&)>;
  const auto gather = [](int64_t rows, int64_t k, const ParallelOptions& options = {},
                         Type type = Type::bf16) -> Prepare {
    return [=](Ranks& ranks) { prepare_gather(ranks, rows, 8, k, options, type); };
  };
  const std::vector<std::pair<Prepare, std::string>> odd_ones{
      {gather(4, 16), "rank 0 has k = 8, but rank 1 has k = 16"},
      {gather(5, 8), "rank 0 has rows = (4, 4, 4), but rank 1 has rows = (5, 5, 5)"},
      {gather(4, 8, {}, Type::f16), "rank 0 sends bf16, but rank 1 sends f16"},
      {gather(4, 8, {.overlap = true}), "rank 1 allows overlap"},
      {gather(4, 8, {{.scale_a = Scales{absent(Type::f32, 1, 1)}}}), "rank 1 has 1 of scale_a"},
      {[](Ranks& ranks) { prepare_scatter(ranks, 4, 8, 8); }, "1 prepares gemm_reduce_scatter"},
      {gather(4, 8, {.rows = {1, 2}}), "rank 1 refused its own arguments"}};
  for (const auto& [odd, words] : odd_ones) {
    Turns{device(), 3}.play([&](Ranks& ranks, bool real) {
      const std::string why =
          detail::why_fails([&] { (ranks.rank() == 1 ? odd : gather(4, 8))(ranks); });
      const bool is_the_cause = ranks.rank() == 1 && words.find("refused") != std::string::npos;
      if (!real) return;
      EXPECT_THAT(why, testing::HasSubstr(is_the_cause ? "rows has 2 entries" : words));
    });
  }
}

TEST_F(OnCpu, BadCallsAcrossRanksSendNothing) {
  int exchanges = 0;
  Ranks ranks{device(), 1, 4, [&](auto sends, auto receives, Stream& side) {
                ++exchanges;
                echo(sends, receives, side);
              }};
  Uploaded x{device(), Type::f32, {2, 8}};
  Uploaded w{device(), Type::f32, {8, 8}};
  Uploaded h{device(), Type::f32, {8, 8}};
  const auto gather = [&](const ParallelOptions& options, std::optional<View> shard = {}) {
    return [&, options, shard] {
      all_gather_gemm(shard.value_or(x.view()), w.view(), h.view(), ranks, stream(), options);
    };
  };
  const auto scatter = [&](const ParallelOptions& options) {
    return [&, options] {
      gemm_reduce_scatter(h.view(), w.view(), x.view(), ranks, stream(), options);
    };
  };
  const auto lacks = [](const char* words) { return fails(ErrorCode::unsupported, words); };
  EXPECT_THAT(gather({}), refuses("all must prepare their first call"));
  prepare_gather(ranks, 2, 8, 8);

  EXPECT_THAT(gather({.rows = {2, 2, 2, 3}}), refuses("rows adds up to 9, but m is 8"));
  EXPECT_THAT(gather({.rows = {7, 2, -1, 0}}), refuses("rows[2] is -1"));
  EXPECT_THAT(gather({.rows = {1, 3, 2, 2}}), refuses("the shard has 2 rows, but rank 1 has 3"));
  EXPECT_THAT(gather({}, column_major(x.view().data(), Type::f32, 2, 8)), refuses("packed"));
  EXPECT_THAT(gather({}, row_major(h.view().data(), Type::f32, 2, 8)), refuses("the shard at"));
  EXPECT_THAT(gather({.gathered = w.view()}), refuses("gathered at"));
  EXPECT_THAT(gather({.gathered = x.view()}), refuses("must be one 8 x 8 of f32"));
  EXPECT_THAT(gather({.f32_partials = true}), refuses("f32_partials is only"));
  EXPECT_THAT(gather({{.scratch = {.limit = 100}}}), refuses("the messages need 256"));
  EXPECT_THAT(gather({{.groups = Groups{x.view()}}}), lacks("no groups"));
  EXPECT_THAT(scatter({.rows = {1, 3, 2, 2}}), refuses("D has 2 rows"));
  EXPECT_THAT(scatter({.gathered = w.view()}), refuses("gathered is only"));
  EXPECT_THAT(scatter({{.batch_invariant = true}}), lacks("batch_invariant"));
  EXPECT_THAT(scatter({{.epilogue = epilogues::swiglu(w.view())}}), lacks("acc_up"));
  EXPECT_THAT(scatter({{.epilogue = epilogues::dbias_a(w.view())}}), lacks("sums_of_a"));
  EXPECT_THAT(scatter({{.epilogue = epilogues::bias(w.view())}}), refuses("epilogue input 1 is"));
  Expr six = acc();
  for (int i = 0; i < 6; ++i) six = six + per_element(x.view());
  EXPECT_THAT(scatter({{.epilogue = {six}}}), refuses("that gemm_reduce_scatter adds"));
  EXPECT_EQ(exchanges, 1);
  gather({})();
  stream().synchronize();

  EXPECT_THAT([&] { prepare_scatter(ranks, 2, 8, 8, {}, Type::i32); }, lacks("a float type"));
  EXPECT_THAT([&] { Ranks(device(), 2, 2, echo); }, refuses("rank is 2"));
  EXPECT_THAT([&] { Ranks(device(), 0, 2, {}); }, refuses("exchange is empty"));
  EXPECT_THAT([&] { Ranks(device(), 0, 2, echo, 1000); }, refuses("reserved_sms is 1000"));
  EXPECT_THAT([&] { Ranks(device(), nullptr); }, refuses("needs a GPU"));
}

TEST_F(OnCpu, AShardMayLieInWhatIsGathered) {
  Ranks ranks{device(), 1, 2, echo};
  const Numbers own = Numbers::random(4, 8, 1);
  const Numbers weights = Numbers::random(8, 8, 2);
  const Numbers both = own.map([&](double, auto r, auto c) { return own.at(r % 2 + 2, c); });
  Uploaded whole{device(), Type::f32, own};
  Uploaded w{device(), Type::f32, weights};
  Uploaded d{device(), Type::f32, own};
  const View shard = row_major(static_cast<float*>(whole.view().data()) + 16, Type::f32, 2, 8);
  prepare_gather(ranks, 2, 8, 8);
  all_gather_gemm(shard, w.view(), d.view(), ranks, stream(), {.gathered = whole.view()});
  EXPECT_EQ(d.differences(both * weights, stream()), 0);
}

TEST_F(OnCpu, AGatherOutlastsItsSendsThoughNothingComesBack) {
  std::atomic<bool> sent = false;
  Ranks ranks{device(), 0, 2, [&](auto sends, auto receives, Stream& side) {
                if (!receives.empty()) return echo(sends, receives, side);
                side.enqueue([&] {
                  std::this_thread::sleep_for(50ms);
                  sent = true;
                });
              }};
  Uploaded x{device(), Type::f32, {8, 8}};
  Uploaded d{device(), Type::f32, {8, 8}};
  prepare_gather(ranks, 2, 8, 8);
  all_gather_gemm(x.view(), x.view(), d.view(), ranks, stream(), {.rows = {8, 0}, .overlap = true});
  stream().synchronize();
  EXPECT_TRUE(sent);
}

/// After `prepare`, each transfer is `trouble`, which is told when the caller aborts.
void expect_error(Stream& stream, void (*trouble)(const std::atomic<bool>&), ErrorCode code) {
  const Device device = stream.device();
  for (int form = 0; form < 4; ++form) {
    const auto aborted = std::make_shared<std::atomic<bool>>();
    bool connected = false;
    Ranks ranks{device, 0, 4, [&](auto sends, auto receives, Stream& side) {
                  connected ? side.enqueue([=] { trouble(*aborted); })
                            : echo(sends, receives, side);
                }};
    Uploaded x{device, Type::f32, {2, 8}};
    Uploaded w{device, Type::f32, {8, 8}};
    Uploaded h{device, Type::f32, {8, 8}};
    const ParallelOptions options{.overlap = form % 2 == 0};
    prepare_gather(ranks, 2, 8, 8);
    connected = true;
    if (code == ErrorCode::timeout) set_deadline(50ms);
    const auto call = [&] {
      form < 2 ? all_gather_gemm(x.view(), w.view(), h.view(), ranks, stream, options)
               : gemm_reduce_scatter(h.view(), w.view(), x.view(), ranks, stream, options);
      stream.synchronize();
    };
    EXPECT_THAT(call, fails(code, "")) << form;
    *aborted = true;
    aborted->notify_all();
    set_deadline(60s);
    detail::why_fails([&] { stream.synchronize(); });
  }
}

TEST_F(OnCpu, ARankThatNeverComesGivesATimeout) {
  expect_error(stream(), [](const auto& aborted) { aborted.wait(false); }, ErrorCode::timeout);
}

TEST_F(OnCpu, ATransportsErrorReachesTheCaller) {
  expect_error(
      stream(), [](const auto&) { detail::fail(ErrorCode::unavailable, "the peer is gone"); },
      ErrorCode::unavailable);
}

TEST_F(OnCpu, ATransferThatCameLateReleasesNoLaterCall) {
  std::atomic<int> calls = 0;
  Ranks ranks{device(), 0, 2, [&](auto sends, auto receives, Stream& side) {
                const int call = calls++;
                side.enqueue([&calls, call] {
                  if (call == 1) calls.wait(2);
                  std::this_thread::sleep_for(20ms);
                });
                calls.notify_all();
                echo(sends, receives, side);
              }};
  const Numbers ones{1, 1, {1}};
  Uploaded x{device(), Type::f32, ones};
  Uploaded first{device(), Type::f32, {2, 1}};
  Uploaded second{device(), Type::f32, {2, 1}};
  Uploaded d{device(), Type::f32, {2, 1}};
  const auto call = [&](Uploaded& gathered) {
    all_gather_gemm(x.view(), x.view(), d.view(), ranks, stream(), {.gathered = gathered.view()});
    stream().synchronize();
  };
  prepare_gather(ranks, 2, 8, 8);
  set_deadline(10ms);
  EXPECT_THAT([&] { call(first); }, fails(ErrorCode::timeout, "rank is dead"));
  set_deadline(60s);
  call(second);
  EXPECT_EQ(d.differences({2, 1, {1, 1}}, stream()), 0);
}

TEST_F(OnCpu, RanksThatAreOutOfStepRefuseCalls) {
  Ranks ranks{device(), 0, 2, [](auto, auto, Stream& side) {
                side.enqueue([] { std::this_thread::sleep_for(200ms); });
              }};
  set_deadline(10ms);
  EXPECT_THAT([&] { prepare_gather(ranks, 2, 8, 8); }, fails(ErrorCode::timeout, "a rank is dead"));
  set_deadline(60s);
  EXPECT_THAT([&] { prepare_gather(ranks, 2, 8, 8); },
              fails(ErrorCode::device_failure, "out of step"));
}

}  // namespace
}  // namespace heddle::test
