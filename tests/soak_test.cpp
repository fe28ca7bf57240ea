// Many threads and streams at once, for long enough that a race or a leak would show.

#include <malloc.h>

#include <deque>
#include <future>

#include "tests/signals.hpp"

namespace heddle::test {
namespace {

constexpr int kThreads = 8;
constexpr int kStreams = 16;
constexpr int kRounds = 10;
#ifdef __SANITIZE_ADDRESS__
constexpr int kCalls = 5'000;
#else
constexpr int kCalls = 100'000;
#endif

/// A problem on one stream. Its first result is checked, and each later one must have those bits.
class Job {
 public:
  Job(const Case& problem, GemmOptions options, Stream& stream)
      : operands_(problem, stream),
        options_(std::move(options)),
        d_(row_bytes(operands_.d.view(0))),
        results_(stream.device(), kKept * d_.size()) {}

  /// One GEMM, called or replayed. Now and then a new graph takes the place of some older one.
  void run(std::mt19937& random) {
    Stream& stream = operands_.stream;
    std::optional<Graph>& graph = graphs_.at(random() % graphs_.size());
    if (random() % 16 == 0) graph = Graph{stream, [&] { operands_.multiply(options_); }};
    detail::queue_of(stream).fill(d_.data(), std::byte{0xff}, d_.size());
    graph&& random() % 2 == 0 ? graph -> replay(stream) : operands_.multiply(options_);
    stream.copy(static_cast<std::byte*>(results_.data()) + kept_ * d_.size(), d_.data(), d_.size());
    if (++kept_ == kKept) compare();
  }

  void end_round() {
    compare();
    graphs_ = {};
  }

 private:
  static constexpr int kKept = 32;

  void compare() {
    if (kept_ == 0) return;
    const Bytes all = results_.read<std::byte>(operands_.stream);
    if (first_.empty()) {
      EXPECT_EQ(check(operands_).fault, "");
      first_ = fetch(results_.device(), d_);
    }
    for (; kept_ > 0; --kept_) {
      EXPECT_EQ(std::memcmp(&all[(kept_ - 1) * d_.size()], first_.data(), d_.size()), 0)
          << text(operands_.problem);
    }
  }

  Operands operands_;
  GemmOptions options_;
  std::span<std::byte> d_;
  Workspace results_;
  int kept_ = 0;
  Bytes first_;
  std::array<std::optional<Graph>, 3> graphs_;
};

/// A thread's streams and jobs.
class Soaker {
 public:
  Soaker(Device device, int number) : random_(number) {
    for (int i = 0; i < kStreams / kThreads; ++i) streams_.emplace_back(device);
  }

  /// Each of the first rounds brings a kind of job whose kernel may be cold.
  void run_round(int kinds, int calls) {
    const int kind = static_cast<int>(jobs_.size() / streams_.size());
    for (Stream& stream : streams_) {
      if (kind >= kinds) break;
      Case problem = plain(8 + random_() % 8, 16, 128 + kind, kind == 3 ? "crr" : "rcr",
                           kind < 2 ? Type::bf16 : Type::f16);
      problem.values = Values::normal;
      const Config config{kind % 2 == 0 ? "split=2,parts=parallel" : ""};
      jobs_.emplace_back(problem, GemmOptions{.config = config}, stream);
    }
    for (int call = 0; call < calls; ++call) jobs_[random_() % jobs_.size()].run(random_);
    for (Job& job : jobs_) job.end_round();
  }

 private:
  std::mt19937 random_;
  std::deque<Stream> streams_;
  std::deque<Job> jobs_;
};

class Soak : public OnEachDevice {
 protected:
  /// On the CPU, the bytes of the heap. On a GPU, the allocations.
  int64_t memory_in_use() {
    if (!on_gpu()) return static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd);
    return allocations_on(device());
  }
};

INSTANTIATE_TEST_SUITE_P(, Soak, testing::Bool(), device_name);

TEST_P(Soak, NoBitIsWrongAndMemoryIsFlat) {
  const bool slow = on_gpu() && emulated();
  const int calls = slow ? 800 : kCalls;
  std::deque<Soaker> soakers;
  for (int i = 0; i < kThreads; ++i) soakers.emplace_back(device(), i);
  int64_t halfway = 0;
  for (int round = 0; round < kRounds; ++round) {
    if (round == kRounds / 2) halfway = memory_in_use();
    std::vector<std::future<void>> threads;
    threads.reserve(kThreads);
    for (Soaker& soaker : soakers)
      threads.push_back(std::async(std::launch::async, &Soaker::run_round, &soaker, slow ? 2 : 4,
                                   calls / kRounds / kThreads));
    for (std::future<void>& thread : threads) thread.get();
  }
  // Every graph that is alive at one time may leave two arenas for later ones.
  EXPECT_LE(memory_in_use() - halfway, on_gpu() ? kStreams * 4 * 3 * 2 : 256 << 10);
}

}  // namespace
}  // namespace heddle::test
