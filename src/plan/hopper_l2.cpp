#include "plan/hopper_l2.hpp"

#include <algorithm>

#include "plan/hopper_cost.hpp"

namespace heddle::detail {
namespace {

using abi::u32;

constexpr std::int64_t kHeadStartBytes = 9 << 20;  // What memory moves in three microseconds.
constexpr std::int64_t kLateStartBytes = 7 << 20;  // For blocks that must wait for an SM.
constexpr std::int64_t kMostSteps = 16;
constexpr std::int64_t kLaunchBytes = 5'000'000;  // What it moves while a launch gets under way.
constexpr std::int64_t kLeastHandover = 5;
constexpr std::int64_t kMostHandover = 11;
constexpr std::int64_t kFewRows = 128;   // With more, memory is not the limit,
constexpr std::int64_t kSomeRows = 256;  // but the wait for the first steps still counts.

}  // namespace

HeadStart head_start_for(const HopperChoice& choice, const Problem& problem, const Target& target) {
  const abi::hopper::Config& config = choice.config;
  const auto streams_a = [&](std::int64_t most) {
    return choice.streams_a() && problem.n() <= most;
  };
  const auto streams_b = [&](std::int64_t most) {
    return choice.streams_b() && problem.m() <= most;
  };
  if (!streams_a(kSomeRows) && !streams_b(kSomeRows)) return {};
  const std::int64_t blocks =
      std::min<std::int64_t>(choice.grid, std::int64_t{target.processors} * config.blocks);
  const auto bytes = [](const abi::hopper::Operand& operand, std::int64_t extent) {
    return std::min<std::int64_t>(operand.extent, extent) * operand.depth_bytes / operand.sharers;
  };
  const std::int64_t a = streams_a(kFewRows) ? bytes(config.a, problem.m()) : 0;
  const std::int64_t b = streams_b(kFewRows) ? bytes(config.b, problem.n()) : 0;
  if (a + b == 0) return {.blocks = static_cast<u32>(blocks), .a_steps = 2, .b_steps = 2};

  const bool beside = runs_beside_next(choice, target);
  const std::int64_t wanted = beside ? kHeadStartBytes : kLateStartBytes;
  const auto steps = static_cast<u32>(std::min(wanted / blocks / (a + b) / 2 * 2, kMostSteps));
  // Where the next launch has room, it starts at once. If that is too soon, its head start holds
  // up this one's last loads, and is over before memory would idle.
  const std::int64_t handover =
      beside ? std::clamp(kLaunchBytes / blocks / (a + b), kLeastHandover, kMostHandover)
             : kLeastHandover;
  return {static_cast<u32>(blocks), a > 0 ? steps : 0, b > 0 ? steps : 0, !beside,
          static_cast<u32>(handover)};
}

// A D that cannot stay in L2 anyway would push out the operands before their last use.
abi::hopper::Eviction eviction_for(const Problem& problem, const Target& target) {
  const std::int64_t elements = problem.m() * problem.n();
  const bool mostly_writes = elements > (problem.m() + problem.n()) * problem.k();
  const bool large = elements > target.l2_bytes / bytes_of(problem.d.type, problem.batch());
  return mostly_writes && large ? abi::hopper::Eviction::first : abi::hopper::Eviction::normal;
}

}  // namespace heddle::detail
