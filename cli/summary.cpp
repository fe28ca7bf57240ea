#include "cli/summary.hpp"

#include <cmath>
#include <numeric>
#include <vector>

namespace heddle::cli {
namespace {

using harness::RaceResult;

/// `time_of` gives a row's time, or none where Heddle's stands in.
template <class TimeOf>
std::optional<double> total(std::span<const RaceResult> results, TimeOf time_of) {
  double sum = 0;
  bool any = false;
  for (const RaceResult& result : results) {
    if (!result.row.count || !result.microseconds) continue;
    const std::optional<double> time = time_of(result);
    any = any || time;
    sum += static_cast<double>(*result.row.count) * time.value_or(*result.microseconds);
  }
  return any ? std::optional{sum} : std::nullopt;
}

template <class Part>
std::optional<double> total(std::span<const RaceResult> results,
                            std::optional<Part> RaceResult::* part, double Part::* time) {
  return total(results, [&](const RaceResult& result) {
    const std::optional<Part>& found = result.*part;
    return found ? std::optional{(*found).*time} : std::nullopt;
  });
}

}  // namespace

std::optional<double> geometric_mean(const std::vector<double>& values) {
  if (values.empty()) return {};
  const double logarithms = std::transform_reduce(values.begin(), values.end(), 0.0, std::plus{},
                                                  [](double value) { return std::log(value); });
  return std::exp(logarithms / static_cast<double>(values.size()));
}

Summary::Summary(std::span<const RaceResult> results)
    : own(total(results, [](const RaceResult& result) { return result.microseconds; })),
      peer(total(results, &RaceResult::peer, &harness::PeerResult::microseconds)),
      peer_first(total(results, &RaceResult::peer, &harness::PeerResult::first_microseconds)),
      untuned(total(results, &RaceResult::untuned, &harness::UntunedResult::microseconds)) {
  std::vector<double> speedups;
  std::vector<double> gains;
  for (const RaceResult& result : results) {
    if (result.peer) speedups.push_back(result.peer->speedup);
    if (result.untuned) gains.push_back(result.untuned->gain);
    if (!result.row.count) continue;
    calls = calls.value_or(0) + *result.row.count;
    if (!result.skipped.empty()) skipped_calls += *result.row.count;
  }
  speedup = geometric_mean(speedups);
  gain = geometric_mean(gains);
}

}  // namespace heddle::cli
