// The figures are fitted to the assembler's reports on random epilogues. They are not a proof: a
// few of the fullest kernels spill a little.

#include "plan/hopper_epilogue.hpp"

#include <algorithm>

namespace heddle::detail {
namespace {

using abi::u32;
using KernelConfig = abi::hopper::Config;

constexpr u32 kBase = 16;
constexpr u32 kByElement = 8;
constexpr u32 kStaged = 5;  // These three are for each such tensor, besides its values.
constexpr u32 kUnstaged = 32;
constexpr u32 kVector = 1;
constexpr u32 kReduction = 8;
constexpr u32 kInstructionsPerRegister = 4;
constexpr u32 kSplit = 72;
constexpr u32 kDeferring = 64;
constexpr u32 kPromoting = 24;
constexpr u32 kPromotingSplit = 8;
constexpr u32 kScaling = 4;
constexpr u32 kScalingEach = 8;
constexpr u32 kFragments = 40;
constexpr u32 kSeveralSpans = 24;
constexpr u32 kGroups = 16;

u32 vector_registers(const KernelConfig& config, const Problem& problem) {
  u32 count = 0;
  for (const Matrix& input : problem.inputs) {
    // A thread has two of the instruction's rows, and many of its columns.
    const bool by_column = (config.swap ? input.strides.row : input.strides.column) != 0;
    if (!is_full(input))
      count += kVector + (by_column ? abi::ceil_div(config.right().extent, 32U) : 0);
  }
  return count;
}

/// Besides its sums, a step by hand may hold one wgmma's result, scales, and converted weights.
u32 step_registers(const KernelConfig& config, const Problem& problem) {
  const u32 width = config.right().extent;
  const bool in_blocks = config.scaling.swapped_if(config.swap).b == abi::Scaling::blocks;
  const u32 scales = config.scales_each_column() ? kScalingEach
                     : in_blocks ? 2 * width / abi::hopper::widest_line(width, abi::kSpan)
                                 : 0;
  return kPromoting + (config.promotes ? width / 2 : 0) + (config.has_tables() ? kScaling : 0) +
         scales + (config.packing.form == abi::Form::fragments ? kFragments : 0) +
         (config.spans() > 1 ? kSeveralSpans : 0) + vector_registers(config, problem) +
         (config.sharing.any() ? kPromotingSplit : 0) + (config.grouped() ? kGroups : 0);
}

u32 epilogue_registers(const KernelConfig& config, const Problem& problem) {
  const Program& program = problem.epilogue;
  const Unstaged unstaged{problem, config.staged};
  const u32 values = config.chunk_columns() / 2;
  u32 count = kBase + (kStaged + values / 4) * (config.staged.count() - 1) +
              (kUnstaged + values) * (unstaged.inputs + unstaged.outputs) +
              kReduction * std::ranges::count_if(program.effects, reduces_d, &Effect::sink) +
              program.instructions() / kInstructionsPerRegister;
  count += vector_registers(config, problem);
  if (!config.d().by_tma) count += kByElement;
  if (config.grouped()) count += kGroups;
  return count + (config.sharing.any() ? kSplit : 0) + (config.defers_stores ? kDeferring : 0);
}

u32 most_sums(const KernelConfig& config, const Problem& problem) {
  const bool paired = config.blocks > 1;
  const bool plain = problem.epilogue.only_scales();
  const bool bare = plain && !config.sharing.any() && config.d().by_tma && !config.grouped();
  const u32 most = paired ? (bare ? 64 : 48) : (bare ? 208 : 192);
  if (plain) return most;
  // Small tiles are allowed whatever they spill, so that every epilogue has a plan.
  const u32 least = paired ? 16 : 64;
  const u32 all = config.consumer_registers();
  return std::clamp(all - std::min(epilogue_registers(config, problem), all), least, most);
}

bool fits(const KernelConfig& config, const Problem& problem) {
  const u32 sums = config.sums_per_thread() * (config.sharing.serial ? 2 : 1);
  return sums <= most_sums(config, problem) &&
         (!config.steps_by_hand() ||
          sums + step_registers(config, problem) <= config.consumer_registers());
}

}  // namespace

Unstaged::Unstaged(const Problem& problem, const abi::hopper::StagedTensors& staged) {
  const auto add = [&](const Matrix& matrix, u32& count) {
    ++count;
    bytes += bytes_of(matrix.type);
  };
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    if (is_full(problem.inputs[i]) && staged.place_of_input(i) == 0) add(problem.inputs[i], inputs);
  }
  for (std::size_t i = 0; i < problem.outputs.size(); ++i) {
    if (problem.epilogue.effects[i].sink == Sink::store && staged.place_of_output(i) == 0)
      add(problem.outputs[i], outputs);
  }
}

bool sums_fit(KernelConfig config, const Problem& problem) {
  config.widest_chunk = 16;
  config.defers_stores = false;
  return fits(config, problem);
}

// Cooperative consumers would leave the tensor cores idle while they store. Deferring that takes
// half as many registers again as the sums. Those that step by hand lose 5% by it.
void use_spare_registers(KernelConfig& config, const Problem& problem) {
  config.widest_chunk = 16;
  config.defers_stores = !config.ping_pong && !config.steps_by_hand() &&
                         config.d().element_bytes == 2 && config.staged.count() == 1 &&
                         config.sums_per_thread() <= 128 && config.blocks == 1 &&
                         !config.sharing.any() && config.may_defer();
  config.defers_stores = config.defers_stores && fits(config, problem);
  config.widest_chunk = 64;
  while (config.widest_chunk > 16 && !fits(config, problem)) config.widest_chunk /= 2;
}

}  // namespace heddle::detail
