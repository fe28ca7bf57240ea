#include "harness/tuner.hpp"

#include <algorithm>
#include <functional>

#include "core/error.hpp"
#include "core/files.hpp"
#include "harness/absent_gpu.hpp"
#include "harness/check.hpp"
#include "harness/compile.hpp"
#include "harness/outline.hpp"
#include "runtime/registry.hpp"

namespace heddle::harness {
namespace {

using Configs = std::vector<Config>;

constexpr std::size_t kHeatSize = 7;  // Each one's graph may hold scratch of its own.
constexpr int kHeatRounds = 3;
constexpr std::size_t kFinalists = 3;
constexpr int kFinalRounds = 15;
constexpr double kMargin = 1.01;  // What a fair race's control may be off by.

/// One row's way from its candidates to its winner.
class Contest {
 public:
  Contest(const Case& problem, Track& track)
      : track_(track),
        timing_(track.timing_for(problem)),
        operands_(problem, track.stream(), timing_.sets) {
    // A second for each turn of each candidate would take minutes.
    if (timing_.mode == TimerMode::sustained) timing_.mode = TimerMode::interleaved;
    timing_.warmup = 1;
  }

  /// Verifies a configuration, and lets it into the final if it is right. The first to enter
  /// defends its place there.
  bool enter(const Config& config) {
    if (std::ranges::count(entered_, config) > 0) return false;
    entered_.push_back(config);
    Verdict verdict;
    const bool ran = attempt(config, [&] {
      operands_.reset_output();
      operands_.multiply(track_.options_with(config));
      verdict = check(operands_);
    });
    if (!verdict.fault.empty()) reject(config, verdict.fault);
    if (!ran || !verdict.fault.empty()) return false;
    finalists_.push_back(config);
    return true;
  }

  /// The best few of short races enter the final. The defender runs in each, as the yardstick.
  void run_heats(const Configs& candidates) {
    std::vector<std::pair<double, Config>> ranking;
    for (auto next = candidates.begin(); next != candidates.end();) {
      Timer timer = timer_for(kHeatRounds);
      if (!finalists_.empty()) add(timer, finalists_.front());
      Configs heat;
      for (; next != candidates.end() && heat.size() < kHeatSize; ++next) {
        const bool fresh = std::ranges::count(entered_, *next) == 0;
        if (fresh && attempt(*next, [&] { add(timer, *next); })) heat.push_back(*next);
      }
      if (heat.empty()) continue;
      const std::vector<Timing> timings = timer.run();
      for (std::size_t i = 0; i < heat.size(); ++i) {
        ranking.emplace_back(timings[timings.size() - heat.size() + i].speedup_over(timings[0]),
                             heat[i]);
      }
    }
    std::ranges::stable_sort(ranking, std::greater{}, [](const auto& it) { return it.first; });
    std::size_t places = kFinalists;
    for (const auto& [speedup, config] : ranking) {
      if (places > 0 && enter(config)) --places;
    }
  }

  /// None if no configuration was right.
  std::optional<Config> run_final() {
    if (finalists_.empty()) return {};
    if (finalists_.size() == 1) return finalists_.front();
    Timer timer = timer_for(kFinalRounds);
    for (const Config& config : finalists_) add(timer, config);
    const std::vector<Timing> timings = timer.run();
    const auto speedup = [&](const Timing& timing) { return timing.speedup_over(timings[0]); };
    const auto best = std::ranges::max_element(timings, {}, speedup);
    return finalists_[speedup(*best) > kMargin ? best - timings.begin() : 0];
  }

  [[nodiscard]] const std::vector<std::string>& rejected() const { return rejected_; }

 private:
  Timer timer_for(int rounds) {
    timing_.repeat = rounds;
    return Timer{track_.stream(), timing_};
  }

  void add(Timer& timer, const Config& config) {
    timer.add([&](int set) { operands_.multiply(track_.options_with(config), set); });
  }

  void reject(const Config& config, std::string_view why) {
    rejected_.push_back(fmt::format("{}: {}", config.text(), why));
  }

  /// False if the configuration does not compile or load, or has no room for its scratch.
  bool attempt(const Config& config, const std::function<void()>& work) {
    const std::string why =
        detail::why_fails([&] { operands_.prepare(track_.options_with(config)); });
    if (!why.empty()) {
      reject(config, why);
      return false;
    }
    try {
      work();
      return true;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::out_of_memory) return false;
      detail::fail(error.code(), "with {}: {}", config.text(), error.what());
    }
  }

  Track& track_;
  TimerOptions timing_;
  Operands operands_;
  Configs entered_;
  Configs finalists_;
  std::vector<std::string> rejected_;
};

/// Whether two configurations add up a row in the same order, and with the same roundings.
bool same_bits(const Config& first, const Config& second, Device device) {
  const detail::Knobs x = detail::knobs_of(first);
  const detail::Knobs y = detail::knobs_of(second);
  return x.split == y.split &&
         (device != Device::cpu() || (x.kernel == y.kernel && x.tile_k == y.tile_k));
}

}  // namespace

Tuner::Tuner(Track& track, std::size_t candidates)
    : track_(track),
      candidates_(candidates),
      store_(detail::processor_of(track.stream().device()).target()) {
  detail::processor_of(track.stream().device()).require_kernels();
  detail::require_writable(store_.folder(), "the tuning store");
}

RaceResult Tuner::tune(const Row& row) {
  const Case problem = row.to_case();
  const Device device = track_.stream().device();
  const GemmOptions unpinned = track_.options_with({});
  const detail::Request request =
      request_for(problem, unpinned, detail::processor_of(device).target());
  if (request.problem.d.empty()) return {.row = row};

  Configs candidates = candidates_for(problem, device, track_.options().call);
  candidates.resize(std::min(candidates.size(), candidates_));
  // An earlier winner has a place in the final, so that a smaller search loses nothing.
  Configs seeded{candidates_for(problem, device, unpinned).front()};
  if (const std::optional<detail::Request> earlier = store_.tuned(request)) {
    const Config config = detail::config_of(earlier->pins);
    const auto plan = [&] { candidates_for(problem, device, track_.options_with(config)); };
    if (detail::why_fails(plan).empty()) seeded.push_back(config);
  }
  const Config untuned = seeded.front();
  if (unpinned.batch_invariant) {  // Or a row's bits would depend on which m is tuned.
    for (Configs* configs : {&seeded, &candidates})
      std::erase_if(*configs, [&](const Config& it) { return !same_bits(it, untuned, device); });
  }

  std::vector<Call> calls;
  for (const Configs* configs : {&seeded, &candidates}) {
    for (const Config& config : *configs) calls.push_back({problem, track_.options_with(config)});
  }
  prepare_in_parallel(calls, device);

  std::optional<Config> winner;
  std::vector<std::string> rejected;
  bool untuned_is_right = false;
  {  // The contest's operands make room for those of the last race.
    Contest contest{problem, track_};
    untuned_is_right = contest.enter(untuned);
    contest.enter(seeded.back());
    contest.run_heats(candidates);
    winner = contest.run_final();
    rejected = contest.rejected();
  }

  RaceResult result = track_.race(row, winner.value_or(untuned), untuned);
  const bool unconfirmed = result.untuned && result.untuned->gain < 1 && result.fault.empty();
  if (unconfirmed && untuned_is_right) result = track_.race(row, untuned, untuned);
  result.rejected = std::move(rejected);
  result.tuned = winner && result.fault.empty() && store_.keep(request, result.config);
  return result;
}

}  // namespace heddle::harness
