// Two processes share the first GPU as ranks of NCCL or RCCL: nccl_ranks CALLS
// From a cold start they make so many calls, a few of them by a graph, and then one of them dies.

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>

#include "core/error.hpp"
#include "core/system.hpp"
#include "tests/emulator/nccl.h"
#include "tests/numbers.hpp"

namespace heddle::test {
namespace {

constexpr int kSkipped = 77;
constexpr std::array<std::int64_t, 2> kRows{300, 217};
constexpr std::int64_t kM = kRows[0] + kRows[1], kFeatures = 64, kHidden = 32;

struct Nccl {
  detail::Library library;
  HEDDLE_IMPORT(ncclGetUniqueId, ncclUniqueId*)
  HEDDLE_IMPORT(ncclCommInitRank, ncclComm_t*, int, ncclUniqueId, int)
  HEDDLE_IMPORT(ncclCommAbort, ncclComm_t)
};

void require(bool holds, std::string_view what) {
  if (!holds) throw std::runtime_error{std::string{what}};
}

/// One rank's share of an MLP with no activation.
class Layers {
 public:
  explicit Layers(Ranks& ranks) : ranks_(ranks) {}

  void prepare() {
    prepare_all_gather_gemm(x_.view(), in_.view(), h_.view(), ranks_, options_);
    prepare_gemm_reduce_scatter(h_.view(), out_.view(), y_.view(), ranks_, options_);
  }
  void enqueue(Stream& stream) {
    all_gather_gemm(x_.view(), in_.view(), h_.view(), ranks_, stream, options_);
    gemm_reduce_scatter(h_.view(), out_.view(), y_.view(), ranks_, stream, options_);
  }
  /// Gives the result that is then due.
  Numbers feed(unsigned seed) {
    const Numbers x = Numbers::random(kM, kFeatures, seed).slice(rank_ * kRows[0], kRows.at(rank_));
    x_.write(x);
    return x * in(0) * out(0) + x * in(1) * out(1);
  }
  [[nodiscard]] bool gives(const Numbers& y, Stream& stream) const {
    return y_.differences(y, stream) == 0;
  }

 private:
  static Numbers in(int rank) { return Numbers::random(kFeatures, kHidden, 1000 + rank); }
  static Numbers out(int rank) { return Numbers::random(kHidden, kFeatures, 2000 + rank); }

  Ranks& ranks_;
  int rank_ = ranks_.rank();
  ParallelOptions options_{.rows = {kRows[0], kRows[1]}, .overlap = true};
  Uploaded x_{ranks_.device(), Type::f16, {kRows.at(rank_), kFeatures}};
  Uploaded in_{ranks_.device(), Type::f16, in(rank_)};
  Uploaded h_{ranks_.device(), Type::f16, {kM, kHidden}};
  Uploaded out_{ranks_.device(), Type::f16, out(rank_)};
  Uploaded y_{ranks_.device(), Type::f32, {kRows.at(rank_), kFeatures}};
};

void outlive_the_other(const std::function<void()>& call, Stream& stream) {
  using namespace std::chrono_literals;
  set_deadline(300ms);
  try {
    call();
    stream.synchronize();
  } catch (const Error& error) {
    require(error.code() == ErrorCode::timeout, error.what());
    return;
  }
  require(false, "a dead rank gave no error");
}

/// Rank 0 sends the communicator's id through the pipe.
int run_rank(int rank, int calls, const std::array<int, 2>& pipe) {
  setenv("NCCL_HOSTID", fmt::format("heddle-{}", rank).c_str(), 1);  // Or it refuses to share.
  setenv("NCCL_SOCKET_IFNAME", "lo", 1);
  const Device device = Device::best();
  std::optional<Nccl> nccl;
  const std::string missing = detail::why_fails([&] {
    if (device == Device::cpu()) detail::fail(ErrorCode::unavailable, "there is no GPU");
    nccl.emplace(detail::Library{
        "NCCL", {device.name().starts_with("hip") ? "librccl.so.1" : "libnccl.so.2"}});
  });
  if (!nccl) {
    fmt::print("skipped: {}\n", missing);
    return kSkipped;
  }
  ncclUniqueId id{};
  require(rank == 0 ? nccl->ncclGetUniqueId(&id) == 0 && write(pipe[1], &id, sizeof id) > 0
                    : read(pipe[0], &id, sizeof id) > 0,
          "no id");
  ncclComm_t communicator = nullptr;
  require(nccl->ncclCommInitRank(&communicator, 2, id, rank) == 0, "no communicator");

  Stream stream{device};
  Ranks ranks{device, communicator};
  Layers layers{ranks};
  layers.prepare();
  std::optional<Graph> graph;
  for (int call = 0; call < calls; ++call) {
    const Numbers y = layers.feed(call);
    if (call == 1) graph.emplace(stream, [&] { layers.enqueue(stream); });
    graph&& call % 4 == 1 ? graph->replay(stream) : layers.enqueue(stream);
    require(layers.gives(y, stream), fmt::format("call {} is wrong", call));
  }
  if (rank == 1) {
    sleep(1);  // Its last sends may still be on their way.
    _exit(0);
  }
  outlive_the_other([&] { layers.enqueue(stream); }, stream);
  if (graph) outlive_the_other([&] { graph->replay(stream); }, stream);
  graph.reset();  // NCCL's abort waits for the graphs that use it.
  require(nccl->ncclCommAbort(communicator) == 0, "no abort");
  return 0;
}

}  // namespace
}  // namespace heddle::test

int main(int count, char** arguments) try {
  std::array<int, 2> ends{};
  if (count != 2 || pipe(ends.data()) != 0) return 2;
  const pid_t child = fork();
  close(ends.at(child == 0 ? 1 : 0));
  const int own = heddle::test::run_rank(child == 0 ? 1 : 0, std::stoi(arguments[1]), ends);
  int status = 0;
  if (child > 0) waitpid(child, &status, 0);
  return own != 0 ? own : status != 0 ? 1 : 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
