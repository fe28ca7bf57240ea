#include "heddle/timer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/error.hpp"
#include "heddle/graph.hpp"
#include "runtime/registry.hpp"

namespace heddle {

using namespace detail;

namespace {

constexpr double kGraphMicroseconds = 2e3;
constexpr double kSustainedMicroseconds = 1e6;
constexpr int kMaxSets = 1024;
constexpr int kMaxCallsInGraph = 2048;
constexpr int kMaxRounds = 100'000;

double median(std::vector<double> values) {
  if (values.empty()) refuse("a timing has no rounds");
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

/// How many times something must run to fill `goal`, from 1 to `most`.
int times_to_fill(double goal, double each, int most) {
  return static_cast<int>(std::clamp<double>(std::round(goal / std::max(each, 1.0)), 1, most));
}

}  // namespace

double Timing::microseconds() const { return median(rounds); }

double Timing::speedup_over(const Timing& other) const {
  if (rounds.size() != other.rounds.size()) {
    refuse("the timings have {} and {} rounds, so they are not of one race", rounds.size(),
           other.rounds.size());
  }
  std::vector<double> ratios(rounds.size());
  std::ranges::transform(other.rounds, rounds, ratios.begin(), std::divides{});
  return median(ratios);
}

int sets_to_rotate(Device device, std::size_t bytes_per_set) {
  const auto l2_bytes = static_cast<std::size_t>(processor_of(device).target().l2_bytes);
  return static_cast<int>(std::clamp<std::size_t>(
      4 * l2_bytes / std::max<std::size_t>(bytes_per_set, 1) + 1, 2, kMaxSets));
}

struct Timer::Contender {
  Graph graph;
  int calls;    // In the graph.
  int replays;  // In a turn.
};

Timer::Timer(Stream& stream, TimerOptions options) : stream_(&stream), options_(options) {
  check_range(options.warmup, 0, kMaxRounds, "warmup");
  check_range(options.repeat, 1, kMaxRounds, "repeat");
  check_range(static_cast<int>(options.mode), 0, static_cast<int>(TimerMode::sustained), "mode");
  check_range(options.sets, 1, kMaxSets, "sets");
}
Timer::Timer(Timer&&) noexcept = default;
Timer& Timer::operator=(Timer&&) noexcept = default;
Timer::~Timer() = default;

std::size_t Timer::add(const std::function<void(int set)>& call) {
  const auto capture = [&](int laps) {
    return Graph(*stream_, [&] {
      for (int i = 0; i < laps * options_.sets; ++i) {
        call(i % options_.sets);
        if (options_.mode == TimerMode::isolated) queue_of(*stream_).separate();
      }
    });
  };

  // One lap through the sets, timed on its second run, says how many fill a graph.
  Graph graph = capture(1);
  Event start{stream_->device()};
  Event end{stream_->device()};
  graph.replay(*stream_);
  start.record(*stream_);
  graph.replay(*stream_);
  end.record(*stream_);
  const double lap = end.microseconds_since(start);

  const int laps = times_to_fill(kGraphMicroseconds, lap, kMaxCallsInGraph / options_.sets);
  if (laps > 1) graph = capture(laps);
  const int replays = options_.mode == TimerMode::sustained
                          ? times_to_fill(kSustainedMicroseconds, laps * lap, kMaxRounds)
                          : 1;
  contenders_.push_back({std::move(graph), laps * options_.sets, replays});
  return contenders_.size() - 1;
}

std::vector<Timing> Timer::run() {
  std::vector<std::size_t> order(contenders_.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random{std::random_device{}()};

  // The host runs ahead and waits for nothing, so the device never rests between turns.
  std::vector<std::size_t> turns;
  std::vector<Event> marks;
  marks.emplace_back(stream_->device()).record(*stream_);
  for (int round = 0; round < options_.warmup + options_.repeat; ++round) {
    std::ranges::shuffle(order, random);
    for (const std::size_t index : order) {
      for (int i = 0; i < contenders_[index].replays; ++i) replay(index);
      marks.emplace_back(stream_->device()).record(*stream_);
      turns.push_back(index);
    }
  }
  stream_->synchronize();

  std::vector<Timing> timings(contenders_.size());
  for (std::size_t turn = options_.warmup * order.size(); turn < turns.size(); ++turn) {
    const Contender& contender = contenders_[turns[turn]];
    timings[turns[turn]].rounds.push_back(marks[turn + 1].microseconds_since(marks[turn]) /
                                          contender.calls / contender.replays);
  }
  return timings;
}

void Timer::replay(std::size_t contender) {
  if (contender >= contenders_.size())
    refuse("contender is {}, but the timer has {}", contender, contenders_.size());
  contenders_[contender].graph.replay(*stream_);
}

}  // namespace heddle
