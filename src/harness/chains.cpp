#include "harness/chains.hpp"

#include <algorithm>
#include <atomic>
#include <barrier>
#include <chrono>
#include <future>

#include "core/error.hpp"
#include "harness/chain.hpp"
#include "heddle/graph.hpp"
#include "heddle/timer.hpp"

namespace heddle::harness {
namespace {

constexpr std::int64_t kMaxCpuStreams = 4096;  // Each is a thread.
constexpr std::int64_t kMaxAllKernels = 1 << 20;

struct Start {
  std::barrier<> line;
  std::atomic<int> kernels = 0;
};

/// One device's streams and graphs.
class Team {
 public:
  Team(const NamedDevice& device, int number, const ChainOptions& options, Start& start)
      : result_{device.name}, start_(start) {
    chains_.reserve(options.streams);
    for (int stream = 0; stream < options.streams; ++stream) {
      Chain& chain =
          chains_.emplace_back(device.device, options.kernels, number * kMaxStreams + stream);
      graphs_.emplace_back(chain.stream(), [&] {
        chain.enqueue([&] {
          result_.kernels.push_back(
              {stream, static_cast<int>(result_.kernels.size()), start.kernels++});
        });
      });
    }
  }

  ChainResult race(const ChainOptions& options) {
    Timing eager;
    Timing replayed;
    for (int round = -options.warmup; round < options.repeat; ++round) {
      const double first = run("eager", [&](std::size_t i) { chains_[i].enqueue(); });
      const double second =
          run("replayed", [&](std::size_t i) { graphs_[i].replay(chains_[i].stream()); });
      if (round < 0) continue;
      eager.rounds.push_back(first);
      replayed.rounds.push_back(second);
    }
    result_.eager_microseconds = eager.microseconds();
    result_.replay_microseconds = replayed.microseconds();
    return result_;
  }

 private:
  /// Gives the microseconds.
  double run(std::string_view how, const std::function<void(std::size_t)>& enqueue) {
    start_.line.arrive_and_wait();
    const auto begin = std::chrono::steady_clock::now();
    for (std::size_t i = 0; i < chains_.size(); ++i) enqueue(i);
    for (Chain& chain : chains_) chain.stream().synchronize();
    const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - begin;
    for (std::size_t i = 0; i < chains_.size(); ++i) {
      if (!chains_[i].take_right_result() && result_.fault.empty())
        result_.fault = fmt::format("the {} result of stream {} is wrong", how, i);
    }
    return took.count();
  }

  ChainResult result_;
  Start& start_;
  std::vector<Chain> chains_;
  std::vector<Graph> graphs_;
};

void check_totals(const std::vector<NamedDevice>& devices, const ChainOptions& options) {
  const std::int64_t streams = std::ssize(devices) * options.streams;
  if (devices.front().device == Device::cpu() && streams > kMaxCpuStreams)
    detail::refuse("devices times streams is {}, but the CPU takes at most {}", streams,
                   kMaxCpuStreams);
  if (streams * options.kernels > kMaxAllKernels) {
    detail::refuse("devices times streams times kernels is {}, but must be at most {}",
                   streams * options.kernels, kMaxAllKernels);
  }
}

}  // namespace

std::vector<ChainResult> run_chains(const std::vector<NamedDevice>& devices,
                                    const ChainOptions& options) {
  check_totals(devices, options);
  Start start{std::barrier<>{std::ssize(devices)}};
  std::vector<std::future<ChainResult>> teams;
  // A team that fails, or never gets its thread, gives up its place, so that no other waits for it.
  using Place = std::unique_ptr<Start, decltype([](Start* it) { it->line.arrive_and_drop(); })>;
  std::vector<Place> places(devices.size());
  for (Place& place : places) place.reset(&start);
  teams.reserve(devices.size());
  for (int i = 0; i < std::ssize(devices); ++i) {
    const auto run = [&, i](Place /*place*/) {
      return Team{devices[i], i, options, start}.race(options);
    };
    teams.push_back(std::async(std::launch::async, run, std::move(places[i])));
  }

  std::vector<ChainResult> results(teams.size());
  std::ranges::transform(teams, results.begin(), [](auto& team) { return team.get(); });
  return results;
}

}  // namespace heddle::harness
