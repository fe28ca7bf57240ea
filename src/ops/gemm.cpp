#include "heddle/gemm.hpp"

#include <algorithm>

#include "ops/gemm_call.hpp"
#include "runtime/registry.hpp"
#include "runtime/scratch.hpp"

namespace heddle {

using namespace detail;

void gemm(const ConstView& a, const ConstView& b, const View& d, Stream& stream,
          const GemmOptions& options) {
  Queue& queue = queue_of(stream);
  const GemmCall call{a, b, d, options};
  if (call.empty()) return;
  check_memory({call.operands.data(), call.operands.size()}, options.scratch, stream.device());

  const auto executable = entry_of(stream.device()).executable(call.request);
  const ScratchLease scratch{options.scratch, executable->plan().scratch_bytes, stream};
  executable->run(call.arguments, queue, scratch.memory());
}

Plan prepare(const ConstView& a, const ConstView& b, const View& d, const GemmOptions& options) {
  const GemmCall call{a, b, d, options};
  if (call.empty()) return {.provider = "heddle"};
  return entry_of(d.device()).executable(call.request)->plan();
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
