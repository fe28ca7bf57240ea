// What a call costs the host on cuda:0: the first one, and then a repeated one beside a bare launch
// of the same kernel with as many bytes of arguments. Run it with an empty HEDDLE_CACHE_DIR for a
// cold first call, and again for one from the disk cache.

#include <fmt/format.h>

#include <chrono>

#include "gpu/cuda/api.hpp"
#include "gpu/gpu.hpp"
#include "gpu/parameters.hpp"
#include "harness/check.hpp"
#include "harness/row.hpp"
#include "heddle/heddle.hpp"
#include "ops/gemm_call.hpp"
#include "plan/gpu.hpp"
#include "runtime/registry.hpp"

namespace {

using namespace heddle;
using namespace heddle::detail;

/// Microseconds for each of `count` calls. They are too few to fill the stream and block.
template <class Call>
double host_time(Stream& stream, int count, Call call) {
  stream.synchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < count; ++i) call();
  return std::chrono::duration<double, std::micro>{std::chrono::steady_clock::now() - start}
             .count() /
         count;
}

void measure() {
  constexpr int kCalls = 200;
  constexpr int kRounds = 200;
  Stream stream{Device::named("cuda:0")};
  harness::Operands operands{harness::Row{.m = 4096, .n = 4096, .k = 256}.to_case(), stream};
  const View a = operands.a.view(0);
  const View b = operands.b.view(0);
  const View d = operands.d.view(0);
  const auto call = [&] { gemm(a, b, d, stream); };
  fmt::print("first call: {:.1f} ms\n", host_time(stream, 1, call) / 1e3);

  auto& gpu = static_cast<gpu::Gpu&>(processor_of(stream.device()));
  const Request request = GemmCall{a, b, d, {}}.request;
  const auto choice = std::get<HopperChoice>(plan_gpu(request, gpu.target(), 1).front());
  const gpu::FunctionHandle function =
      gpu.modules().get(gemm_source(choice.config, request.problem)).handle;
  const unsigned cluster = choice.cluster_blocks();
  std::array<cuda::LaunchAttribute, 2> attributes{
      {{cuda::kLaunchDependent, {1}}, {cuda::kLaunchCluster, {cluster, 1, 1}}}};
  const cuda::LaunchConfig config{{static_cast<unsigned>(choice.grid), 1, 1},
                                  {abi::hopper::kThreads, 1, 1},
                                  choice.config.shared_bytes(),
                                  static_cast<gpu::StreamHandle>(stream.native()),
                                  attributes.data(),
                                  cluster > 1 ? 2U : 1U};
  gpu::Parameters no_work;
  no_work.add(abi::hopper::Arguments{.d_eviction = abi::hopper::Eviction::normal,
                                     .schedule = {.walk = abi::TileWalk{choice.order}}});
  const void* argument = no_work.data();
  const cuda::Api& cu = cuda::api();
  const auto launch = [&] {
    cu.check(cu.cuLaunchKernelEx(&config, function, &argument, nullptr), "launch");
  };

  Timing calls;
  Timing launches;
  cu.check(cu.cuCtxPushCurrent_v2(stream.device().native()), "enter the context");
  for (int round = 0; round < kRounds; ++round) {
    calls.rounds.push_back(host_time(stream, kCalls, call));
    launches.rounds.push_back(host_time(stream, kCalls, launch));
  }
  fmt::print("repeated call: {:.2f} us\nbare launch: {:.2f} us\n", calls.microseconds(),
             launches.microseconds());
  if (const std::string fault = check(operands).fault; !fault.empty())
    throw std::runtime_error{fault};
}

}  // namespace

int main() try { measure(); } catch (const std::exception& error) {
  std::fprintf(stderr, "host_cost: %s\n", error.what());
  return 1;
}
