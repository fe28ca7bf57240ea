#include "harness/interaction_race.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.hpp"
#include "harness/interaction_check.hpp"
#include "harness/interaction_peer.hpp"
#include "runtime/registry.hpp"

namespace heddle::harness {
namespace {

/// Enough for the forward, which touches less.
TimerOptions timing_for(Track& track, const InteractionRow& row) {
  return track.timing_for(static_cast<std::size_t>(std::min(row.bytes(false), 1e18)));
}

void enter_both(Timer& timer, auto& contender) {
  timer.add([&](int set) { contender.forward(set); });
  timer.add([&](int set) { contender.backward(set); });
}

}  // namespace

std::optional<InteractionResult::Direction> InteractionResult::both() const {
  if (directions.empty()) return {};
  const Direction& first = directions.front();
  const Direction& second = directions.back();
  Direction sum{first.microseconds + second.microseconds,
                first.floor_microseconds + second.floor_microseconds};
  if (first.peer && second.peer) {
    const double theirs = first.peer->microseconds + second.peer->microseconds;
    sum.peer = {theirs, theirs / sum.microseconds,
                std::sqrt(first.peer->control * second.peer->control)};
  }
  return sum;
}

void admit(Track& track, const InteractionRow& row) {
  const Device device = track.stream().device();
  detail::processor_of(device).require_kernels();
  const double copies = device == Device::cpu() ? 1 + 32.0 / bits(row.type) : 1;  // The peer's.
  Operands::check_fits(copies * (row.bytes(true) + row.bytes(false) / 2), device,
                       timing_for(track, row).sets);
}

InteractionResult race(Track& track, const InteractionRow& row) {
  InteractionResult result{row};
  if (row.batch == 0 || row.dim == 0) {  // Nothing is worth timing, but the pairs may be zeros.
    InteractionOperands operands{row.to_case(), track.stream()};
    operands.forward();
    result.fault = check_forward(operands);
    return result;
  }
  const double rate = track.bytes_per_microsecond();
  const TimerOptions timing = timing_for(track, row);
  InteractionOperands operands{row.to_case(), track.stream(), timing.sets};
  std::optional<InteractionPeer> peer;
  if (track.stream().device() == Device::cpu()) {
    const std::string why =
        detail::why_fails([&] { peer.emplace(row, track.stream(), timing.sets); });
    result.peer = peer ? peer->provider : why;
  }

  Timer timer{track.stream(), timing};
  enter_both(timer, operands);
  for (int i = 0; i < 2 && peer; ++i) enter_both(timer, *peer);
  const std::vector<Timing> timings =
      peer ? run_fairly(timer, timing, {{2, 4}, {3, 5}}) : timer.run();
  for (const std::size_t i : {0, 1}) {
    auto& direction = result.directions.emplace_back(
        InteractionResult::Direction{timings[i].microseconds(), row.bytes(i == 1) / rate});
    if (!peer) continue;
    direction.peer = {timings[2 + i].microseconds(), timings[i].speedup_over(timings[2 + i]),
                      timings[4 + i].speedup_over(timings[2 + i])};
  }

  operands.poison_outputs();
  timer.replay(0);
  timer.replay(1);
  for (const int set : std::set{0, timing.sets - 1}) {
    if (result.fault.empty()) result.fault = check_forward(operands, set);
    if (result.fault.empty()) result.fault = check_backward(operands, set);
  }
  return result;
}

}  // namespace heddle::harness
