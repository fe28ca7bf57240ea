#include "harness/race.hpp"

#include <algorithm>
#include <cmath>

#include "harness/check.hpp"
#include "harness/outline.hpp"
#include "heddle/error.hpp"
#include "runtime/registry.hpp"

namespace heddle::harness {
namespace {

constexpr double kControlTolerance = 0.01;
constexpr int kMaxAttempts = 4;

std::size_t enter(Timer& timer, Operands& operands, const GemmOptions& options) {
  return timer.add([&](int set) { operands.multiply(options, set); });
}

/// Heddle is the timer's contender 0.
std::vector<Timing> race_against(Peer& peer, Timer& timer, const TimerOptions& options,
                                 RaceResult& result) {
  const std::size_t fastest = peer.enter(timer, peer.fastest);
  const std::size_t again = peer.enter(timer, peer.fastest);
  const std::size_t first = peer.first == peer.fastest ? fastest : peer.enter(timer, peer.first);
  std::vector<Timing> timings = run_fairly(timer, options, {{fastest, again}});
  result.peer = {peer.provider,
                 peer.fastest.form,
                 peer.why_not_fused,
                 peer.fastest.config,
                 timings[fastest].microseconds(),
                 timings[first].microseconds(),
                 timings[0].speedup_over(timings[fastest]),
                 timings[again].speedup_over(timings[fastest])};
  return timings;
}

/// Of a large copy, whose bytes count twice: read and written.
double measure_bytes_per_microsecond(Stream& stream) {
  const detail::Target& target = detail::processor_of(stream.device()).target();
  const auto bytes = static_cast<std::size_t>(
      std::min(std::max<std::int64_t>(8 * target.l2_bytes, 1 << 26), target.memory_bytes / 8));
  Workspace from{stream.device(), bytes};
  Workspace to{stream.device(), bytes};
  detail::Queue& queue = detail::queue_of(stream);
  queue.fill(from.data(), std::byte{1}, bytes);
  Timer timer{stream, {.warmup = 0, .repeat = 3}};
  timer.add([&](int) { queue.copy(to.data(), from.data(), bytes); });
  return 2.0 * static_cast<double>(bytes) / timer.run().front().microseconds();
}

}  // namespace

std::vector<Timing> run_fairly(Timer& timer, const TimerOptions& options,
                               const std::vector<Twins>& controls) {
  const int attempts = options.mode == TimerMode::sustained ? 1 : kMaxAttempts;
  std::vector<Timing> fairest;
  double least_off = HUGE_VAL;
  for (int attempt = 0; attempt < attempts && least_off > kControlTolerance; ++attempt) {
    const std::vector<Timing> timings = timer.run();
    double off = 0;
    for (const auto& [once, again] : controls)
      off = std::max(off, std::abs(timings[again].speedup_over(timings[once]) - 1));
    if (!fairest.empty() && off >= least_off) continue;
    least_off = off;
    fairest = timings;
  }
  return fairest;
}

GemmOptions Track::options_with(const Config& config) const {
  GemmOptions options = options_.call;
  options.config = config;
  return options;
}

TimerOptions Track::timing_for(const Case& problem) const {
  return timing_for(Operands::bytes_used_by(problem));
}

TimerOptions Track::timing_for(std::size_t bytes_per_set) const {
  TimerOptions timing = options_.timer;
  timing.sets = options_.rotate ? sets_to_rotate(stream_.device(), bytes_per_set) : 1;
  return timing;
}

double Track::bytes_per_microsecond() {
  if (bytes_per_microsecond_ == 0) bytes_per_microsecond_ = measure_bytes_per_microsecond(stream_);
  return bytes_per_microsecond_;
}

double Track::floor_microseconds(const Row& row) {
  // Matrix units take so many bytes a cycle, but true f32 and f64 are far slower.
  const bool wide = row.input == Type::f32 || row.input == Type::f64;
  const double peak_flops = detail::processor_of(stream_.device()).target().peak_flops *
                            (wide ? 1.0 / 16 : 16.0 / bits(row.input)) *
                            (row.weights == "sparse" ? 2 : 1);
  return std::max(row.bytes() / bytes_per_microsecond(),
                  peak_flops > 0 ? 1e6 * row.flops() / peak_flops : 0);
}

void Track::admit(const Row& row) const {
  const Case problem = row.to_case();
  const int copies = problem.fusion.build ? 2 : 1;  // One of them is for the plain GEMM.
  Operands::check_fits(problem, stream_.device(), copies * timing_for(problem).sets);
  candidates_for(problem, stream_.device(), options_.call);
}

RaceResult Track::race(const Row& row) {
  std::optional<Config> untuned;
  if (prepare_for(row.to_case(), stream_.device(), options_.call).tuned)
    untuned = candidates_for(row.to_case(), stream_.device(), options_.call).front();
  return race(row, options_.call.config, untuned);
}

RaceResult Track::race(const Row& row, const Config& config, const std::optional<Config>& untuned) {
  RaceResult result{.row = row};
  if (std::min({row.m, row.n, row.batch}) == 0) return result;
  result.floor_microseconds = floor_microseconds(row);

  const Case problem = row.to_case();
  const TimerOptions timing = timing_for(problem);
  Operands operands{problem, stream_, timing.sets};
  const GemmOptions own = options_with(config);
  const Plan plan = operands.prepare(own);
  result.config = plan.config;
  result.tuned = plan.tuned;
  Timer timer{stream_, timing};
  enter(timer, operands, own);
  const std::size_t rival =
      untuned && *untuned != config ? enter(timer, operands, options_with(*untuned)) : 0;

  std::optional<Operands> plain;
  if (row.has_epilogue()) plain.emplace(row.without_epilogue().to_case(), stream_, timing.sets);
  const std::size_t unfused = plain ? enter(timer, *plain, options_with({})) : 0;

  std::vector<Timing> timings;
  std::optional<Peer> peer;  // The timer's graphs use its memory.
  try {
    peer.emplace(row, operands, timing);
    timings = race_against(*peer, timer, timing, result);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::device_failure) throw;
    result.why_no_peer = error.what();
    timings = timer.run();
  }
  result.microseconds = timings[0].microseconds();
  if (plain)
    result.plain = {timings[unfused].microseconds(), timings[unfused].speedup_over(timings[0])};
  if (untuned) {
    result.untuned = {*untuned, timings[rival].microseconds(),
                      timings[0].speedup_over(timings[rival])};
  }

  // The sets hold different numbers, so a right last set shows that the pointers rotate.
  operands.reset_output();
  timer.replay(0);
  result.fault = check(operands, timing.sets - 1).fault;
  if (result.fault.empty() && timing.sets > 1) result.fault = check(operands, 0).fault;
  return result;
}

}  // namespace heddle::harness
