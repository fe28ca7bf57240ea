// How close the CPU's bf16 GEMM with m = 1 comes to just reading B, on the same threads. The two
// take turns, and rotate through more copies of B than any cache holds. An argument pins a
// configuration.

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "cpu/parallel.hpp"
#include "harness/check.hpp"
#include "harness/row.hpp"
#include "heddle/heddle.hpp"
#include "runtime/registry.hpp"

#ifdef __x86_64__
#define WITH_AVX2 [[gnu::target_clones("avx2", "default")]]
#else
#define WITH_AVX2
#endif

namespace {

using namespace heddle;
using std::int64_t;

constexpr int64_t kRotatedBytes = int64_t{1} << 30;
constexpr int64_t kTaskBytes = 1 << 20;
constexpr int kStreams = 4;  // A core reads faster from several places at once.

std::atomic<std::uint64_t> checksum;  // So that the reading is not optimised away.

WITH_AVX2 void read_task(const std::byte* from) {
  constexpr int64_t kLength = kTaskBytes / kStreams;
  using Words [[gnu::vector_size(32)]] = std::uint64_t;
  Words all{};
  for (int64_t at = 0; at < kLength; at += sizeof(Words)) {
#pragma GCC unroll 4
    for (int i = 0; i < kStreams; ++i) {
      Words words;
      std::memcpy(&words, from + i * kLength + at, sizeof words);
      all ^= words;
    }
  }
  checksum ^= all[0] ^ all[1] ^ all[2] ^ all[3];
}

void measure(Stream& stream, const harness::Row& row, const GemmOptions& options) {
  const int64_t bytes = detail::bytes_of(row.input, row.n * row.k);
  const int sets = static_cast<int>(kRotatedBytes / bytes);
  harness::Operands operands{row.to_case(), stream, sets};
  const Plan plan = operands.prepare(options);

  Timer timer{stream, {.warmup = 1, .repeat = 15, .sets = sets}};
  timer.add([&](int set) {
    const auto* b = static_cast<const std::byte*>(operands.b.view(set).data());
    stream.enqueue([=] {
      detail::cpu::parallel_for(bytes / kTaskBytes, static_cast<int>(plan.grid),
                                [=](int64_t task, int) { read_task(b + task * kTaskBytes); });
    });
  });
  timer.add([&](int set) { operands.multiply(options, set); });
  const std::vector<Timing> timings = timer.run();
  if (const std::string fault = check(operands).fault; !fault.empty())
    throw std::runtime_error{fault};

  const auto speed = [&](const Timing& timing) {
    return static_cast<double>(bytes) / timing.microseconds() / 1e3;
  };
  fmt::print("{:>6} {:>6} {:>6} {:>9.1f} {:>11.1f} {:>5.0f}%  {}\n", row.n, row.k, row.layout,
             speed(timings[0]), speed(timings[1]), 100 * timings[1].speedup_over(timings[0]),
             plan.config.text());
}

}  // namespace

int main(int count, char** arguments) try {
  const GemmOptions options{.config = Config{count > 1 ? arguments[1] : ""}};
  Stream stream{Device::cpu()};
  fmt::print("     n      k layout read GB/s Heddle GB/s  share  configuration\n");
  for (const auto& [n, k] : {std::pair{4096, 4096}, {28672, 4096}, {4096, 14336}}) {
    for (const char* layout : {"rcr", "rrr"})
      measure(stream, {.m = 1, .n = n, .k = k, .layout = layout}, options);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "read_bandwidth: %s\n", error.what());
  return 1;
}
