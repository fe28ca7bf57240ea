// One of eight ranks on Llama-3-70B's layers at m = 8,192: simulated_peers [RESERVED_SMS [SHRINK]]
// This is a simulation. A copy kernel on the reserved SMs plays the seven peers: it gives back what
// the rank sends, at NVLink's pace. SHRINK divides the sizes, for a quick check.

#include <fmt/format.h>

#include <chrono>

#include "core/types.hpp"
#include "gpu/queue.hpp"
#include "harness/operands.hpp"
#include "harness/row.hpp"
#include "heddle/heddle.hpp"
#include "runtime/registry.hpp"

namespace {

using namespace heddle;
using namespace heddle::detail;

constexpr int kRanks = 8;
constexpr double kBytesPerSecond = 370e9;

constexpr const char* kPacedCopy = R"(#include "kernels/common/signals.cuh"

namespace heddle::kernel {

struct PacedCopy {
  const Bits<16>* from;
  Bits<16>* to;
  u64 vectors;
  double ticks_per_vector;
};

extern "C" __global__ void __launch_bounds__(512) heddle_paced_copy(const PacedCopy copy) {
  constexpr u32 kWarps = 16, kLanes = 32, kInFlight = 16, kTurn = kLanes * kInFlight;
  const u64 start = clock_ticks();
  // The warps take turns, so that the bytes flow evenly, as on a link.
  const u32 warp = thread_index() / kLanes * block_count() + block_index();
  for (u64 begin = warp * kTurn; begin < copy.vectors; begin += kWarps * block_count() * kTurn) {
    const u64 first = begin + thread_index() % kLanes;
    Bits<16> held[kInFlight];
#pragma unroll
    for (u32 i = 0; i < kInFlight; ++i) {
      if (first + i * kLanes < copy.vectors) held[i] = copy.from[first + i * kLanes];
    }
    const u64 end = begin + kTurn < copy.vectors ? begin + kTurn : copy.vectors;
    while (clock_ticks() - start < static_cast<u64>(end * copy.ticks_per_vector)) nap();
#pragma unroll
    for (u32 i = 0; i < kInFlight; ++i) {
      if (first + i * kLanes < copy.vectors) copy.to[first + i * kLanes] = held[i];
    }
  }
}

}  // namespace heddle::kernel
)";

class Peers {
 public:
  Peers(Device device, unsigned sms)
      : gpu_(dynamic_cast<gpu::Gpu&>(processor_of(device))),
        launch_{gpu_.modules().get({"heddle_paced_copy", kPacedCopy}), sms, 512} {}

  void copy(void* to, const void* from, std::size_t bytes, Stream& stream) const {
    if (bytes % 16 != 0) {
      stream.copy(to, from, bytes);  // The notes of `prepare`.
      return;
    }
    const struct {
      const void* from;
      void* to;
      abi::u64 vectors;
      double ticks_per_vector;
    } arguments{from, to, bytes / 16, 16 / kBytesPerSecond * gpu_.driver().ticks_per_second()};
    gpu_.driver().launch(launch_, &arguments, static_cast<gpu::StreamHandle>(stream.native()));
  }

  void operator()(std::span<const Message> sends, std::span<const Message> receives,
                  Stream& stream) const {
    for (std::size_t i = 0; i < sends.size(); ++i)
      copy(receives[i].data, sends[i].data, sends[i].bytes, stream);
  }

 private:
  gpu::Gpu& gpu_;
  gpu::Launch launch_;
};

struct Layer {
  const char* name;
  bool gathers;
  std::int64_t n;
  std::int64_t k;
};

constexpr std::array<Layer, 4> kLayers{{{"qkv", true, 1280, 8192},
                                        {"o", false, 8192, 1024},
                                        {"gate_up", true, 7168, 8192},
                                        {"down", false, 8192, 3584}}};

/// The mean of some calls that are enqueued one by one, and not as a graph.
double microseconds_of(const std::function<void()>& call, int calls, Stream& stream) {
  call();
  stream.synchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) call();
  stream.synchronize();
  return std::chrono::duration<double, std::micro>{std::chrono::steady_clock::now() - start}
             .count() /
         calls;
}

void measure(const Layer& layer, int shrink, const Peers& peers, Ranks& ranks, Stream& stream) {
  const std::int64_t m = 8192 / shrink;
  const std::int64_t n = layer.n / shrink;
  const std::int64_t k = layer.k / shrink;
  const std::int64_t own = m / kRanks;
  harness::Operands operands{harness::Row{.m = m, .n = n, .k = k}.to_case(), stream};
  const View a = operands.a.view(0);
  const View b = operands.b.view(0);
  const View d = operands.d.view(0);
  const std::size_t step_bytes = bytes_of(a.type(), own * (layer.gathers ? k : n));
  Workspace result{stream.device(), static_cast<std::size_t>(bytes_of(d.type(), m * n))};
  Workspace sent{stream.device(), step_bytes};
  Workspace received{stream.device(), step_bytes * kRanks};

  const ConstView input = layer.gathers ? row_major(a.data(), a.type(), own, k) : a;
  const View output = row_major(result.data(), d.type(), layer.gathers ? m : own, n);
  const auto prepare = layer.gathers ? prepare_all_gather_gemm : prepare_gemm_reduce_scatter;
  const auto enqueue = layer.gathers ? all_gather_gemm : gemm_reduce_scatter;
  const auto call = [&](bool overlap, const Config& config = {}) {
    enqueue(input, b, output, ranks, stream, {.gemm = {.config = config}, .overlap = overlap});
  };
  const bool by_default = prepare(input, b, output, ranks, {}).overlaps;

  // Without a split, every kernel gives a row the same bits.
  const auto result_of = [&](bool overlap) {
    queue_of(stream).fill(result.data(), std::byte{0xff}, result.size());
    call(overlap, Config{"split=1"});
    return result.read<std::byte>(stream);
  };
  if (result_of(true) != result_of(false)) throw std::runtime_error{"overlap changes the result"};

  Timer timer{stream, shrink == 1 ? TimerOptions{} : TimerOptions{0, 1}};
  timer.add([&](int) {
    for (int step = 1; step < kRanks; ++step)
      peers.copy(static_cast<std::byte*>(received.data()) + step * step_bytes, sent.data(),
                 step_bytes, stream);
  });
  timer.add([&](int) { gemm(a, b, d, stream); });
  timer.add([&](int) { call(false); });
  timer.add([&](int) { call(true); });
  const std::vector<Timing> times = timer.run();
  const double transfer = times[0].microseconds();
  const double alone = times[1].microseconds();
  const double ideal = std::max(transfer, alone) + std::min(transfer, alone) / kRanks;
  fmt::print("{:8}{:10.0f}{:6.0f}{:8.0f}{:8.0f}{:12.0f}{:12.3f}{:10.0f}  {}\n", layer.name,
             transfer, static_cast<double>(step_bytes) * (kRanks - 1) / transfer / 1e3, alone,
             times[2].microseconds(), times[3].microseconds(), times[3].microseconds() / ideal,
             microseconds_of([&] { call(true); }, shrink == 1 ? 20 : 1, stream),
             by_default ? "overlap" : "serial");
}

}  // namespace

int main(int count, char** arguments) try {
  const int sms = count > 1 ? std::stoi(arguments[1]) : 12;
  const int shrink = count > 2 ? std::stoi(arguments[2]) : 1;
  Stream stream{Device::named("cuda:0")};
  const Peers peers{stream.device(), static_cast<unsigned>(sms)};
  Ranks ranks{stream.device(), 0, kRanks, peers, sms};
  fmt::print(
      "Simulated peers on {} SMs of {}. The ideal is the longer of transfer and GEMM, plus an "
      "eighth of the shorter.\nus        transfer  GB/s    GEMM  serial  overlapped  over ideal  "
      "no graph  default\n",
      sms, stream.device().model());
  for (const Layer& layer : kLayers) measure(layer, shrink, peers, ranks, stream);
} catch (const std::exception& error) {
  std::fprintf(stderr, "simulated_peers: %s\n", error.what());
  return 1;
}
