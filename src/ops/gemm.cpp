#include "heddle/gemm.hpp"

#include <algorithm>

#include "ops/gemm_call.hpp"
#include "ops/signals.hpp"
#include "runtime/registry.hpp"
#include "runtime/scratch.hpp"

namespace heddle {

using namespace detail;

namespace {

/// Null for a call that writes nothing.
std::shared_ptr<const Executable> executable_for(const GemmCall& call, Device device) {
  if (call.empty()) return {};
  if (!call.request.problem.d.empty()) return entry_of(device).executable(call.request);
  Request reductions = call.request;
  reductions.signals = {};
  return entry_of(device).executable(reductions);
}

abi::Chunking chunks_of(const Request& request, const Executable* executable) {
  const SignalRequest& signals = request.signals;
  if (!signals.in_tiles) return signals.chunks(request.problem, 1);
  if (request.problem.d.empty()) return abi::Chunking::of_length(0, 1);
  const Knobs knobs = knobs_of(executable->plan().config);
  return signals.chunks(request.problem, signals.along(knobs.tile_m, knobs.tile_n));
}

/// Kernels see to the chunks that tiles lie in. The stream sees to the others.
void run_with_signals(const GemmCall& call, const Signals& given, Queue& queue, Device device,
                      const Executable* executable, const std::function<void()>& run) {
  const abi::Chunking chunks = chunks_of(call.request, executable);
  const Arguments& arguments = call.arguments;
  check_flags(given, arguments, chunks.count(), device);
  const bool no_tiles = call.request.problem.d.empty();
  if (given.wait && no_tiles && executable != nullptr)
    queue.await_flags(arguments.wait, 0, chunks.count(), arguments.deadline, 0);
  run();
  if (!given.announce || (!no_tiles && chunks.size(0) > 0)) return;
  for (abi::u32 chunk = 0; chunk < chunks.count(); ++chunk) {
    if (no_tiles || chunks.size(chunk) == 0) queue.set_flag(arguments.announce, chunk);
  }
}

}  // namespace

void GemmCall::enqueue(Stream& stream, const GemmOptions& options) const {
  Queue& queue = queue_of(stream);
  if (!empty()) check_memory({operands.data(), operands.size()}, options.scratch, stream.device());
  const auto executable = executable_for(*this, stream.device());
  const auto run = [&] {
    if (!executable) return;
    const ScratchLease scratch{options.scratch, executable->plan().scratch_bytes, stream};
    executable->run(arguments, queue, scratch.memory());
  };
  request.signals.kind.any()
      ? run_with_signals(*this, options.signals, queue, stream.device(), executable.get(), run)
      : run();
}

Plan GemmCall::prepare(Device device) const {
  const auto executable = executable_for(*this, device);
  if (!executable) return {.provider = "heddle"};
  Plan plan = executable->plan();
  const Knobs knobs = knobs_of(plan.config);
  std::tie(plan.tile_m, plan.tile_n) = std::pair{knobs.tile_m, knobs.tile_n};
  return plan;
}

void gemm(const ConstView& a, const ConstView& b, const View& d, Stream& stream,
          const GemmOptions& options) {
  GemmCall{a, b, d, options}.enqueue(stream, options);
}

Plan prepare(const ConstView& a, const ConstView& b, const View& d, const GemmOptions& options) {
  return GemmCall{a, b, d, options}.prepare(d.device());
}

std::vector<Config> candidates(const ConstView& a, const ConstView& b, const View& d,
                               const GemmOptions& options) {
  const GemmCall call{a, b, d, options};
  if (call.request.problem.d.empty()) return {};
  const std::vector<Knobs> knobs =
      entry_of(d.device()).provider(call.request).candidates(call.request);
  std::vector<Config> configs(knobs.size());
  std::ranges::transform(knobs, configs.begin(), config_of);
  return configs;
}

}  // namespace heddle
