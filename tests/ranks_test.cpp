// How ranks plan a call, agree on it, refuse it, and fail.

#include <atomic>

#include "runtime/flags.hpp"
#include "tests/numbers.hpp"
#include "tests/signals.hpp"
#include "tests/turns.hpp"

namespace heddle::test {
namespace {

using namespace std::chrono_literals;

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

HEDDLE_ON_EACH_DEVICE(ParallelPlans);

TEST_P(ParallelPlans, OverlapOnlyWhereThatPays) {
  Ranks ranks{device(), 0, 8, echo};
  const ParallelPlan large = prepare_gather(ranks, 1024, 256, 8192);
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

// A transfer in the caller's own stream holds that up as a shared hardware queue would.
TEST_F(OnGpu, TheHostKeepsTheDeadlineOfAStreamThatIsHeldUp) {
  std::atomic<bool> stuck = false;
  Ranks ranks{device(), 0, 2, [&](auto sends, auto receives, Stream& side) {
                stream().enqueue([&] { stuck.wait(true); });
                echo(sends, receives, side);
              }};
  Uploaded x{device(), Type::f32, {4, 8}};
  Uploaded w{device(), Type::f32, {8, 8}};
  Uploaded h{device(), Type::f32, {8, 8}};
  Stream other{device()};
  const auto call_on = [&](Stream& it) {
    all_gather_gemm(x.view(), w.view(), h.view(), ranks, it);
    Stream::borrow(device(), it.native()).synchronize();
  };
  prepare_gather(ranks, 4, 8, 8);
  call_on(other);
  call_on(stream());
  stuck = true;
  set_deadline(50ms);
  const auto times_out = fails(ErrorCode::timeout, "a rank is dead");
  EXPECT_THAT([&] { call_on(stream()); }, times_out);
  EXPECT_THAT([&] { prepare_gather(ranks, 4, 8, 8); }, times_out);
  EXPECT_THAT([&] { call_on(other); }, times_out);
  set_deadline(60s);
  stuck = false;
  stuck.notify_all();
  detail::why_fails([&] { stream().synchronize(); });
  detail::why_fails([&] { other.synchronize(); });
  EXPECT_NO_THROW(stream().synchronize());
}

TEST_P(ParallelPlans, TheHostKeepsTheDeadlineOfAReplay) {
  std::atomic<bool> stuck = false;
  Ranks ranks{device(), 0, 2, [&](auto sends, auto receives, Stream& side) {
                side.enqueue([&] { stuck.wait(true); });
                echo(sends, receives, side);
              }};
  Uploaded x{device(), Type::f32, {4, 8}};
  Uploaded w{device(), Type::f32, {8, 8}};
  Uploaded h{device(), Type::f32, {8, 8}};
  prepare_all_gather_gemm(x.view(), w.view(), h.view(), ranks);
  Stream other{device()};
  auto spare = std::make_unique<Workspace>(device(), 4096);
  std::optional<Graph> graph;
  graph.emplace(stream(), [&] { all_gather_gemm(x.view(), w.view(), h.view(), ranks, stream()); });
  const auto replay = [&] {
    graph->replay(other);
    other.synchronize();
  };
  replay();
  stuck = true;
  set_deadline(50ms);
  const auto times_out = fails(ErrorCode::timeout, "a rank is dead");
  EXPECT_THAT(replay, times_out);
  EXPECT_THAT([&] { prepare_all_gather_gemm(x.view(), w.view(), h.view(), ranks); }, times_out);
  graph->replay(stream());
  EXPECT_THAT([&] { stream().synchronize(); }, times_out);
  // Neither may wait for the replays.
  spare.reset();
  graph.reset();
  set_deadline(60s);
  stuck = false;
  stuck.notify_all();
  EXPECT_NO_THROW(stream().synchronize());
}

TEST_P(ParallelPlans, AReplayWithoutRanksHasNoDeadline) {
  const Graph graph{stream(), [&] { stream().enqueue([] { std::this_thread::sleep_for(1.2s); }); }};
  set_deadline(1ms);
  graph.replay(stream());
  EXPECT_NO_THROW(stream().synchronize());
  set_deadline(60s);
}

TEST_P(ParallelPlans, AWaitThatGivesUpReleasesTheLaterOnes) {
  FlagArray words{device(), 4};
  detail::queue_of(stream()).await_flags(detail::describe(words.at(7), "flags"), 0, 1, 10ms, 2);
  EXPECT_THAT([&] { stream().synchronize(); }, misses(0));
  EXPECT_THAT(words.read(), testing::ElementsAre(0, 7, 7, 0));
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
