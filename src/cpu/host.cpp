#include "cpu/host.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "cpu/parallel.hpp"

namespace heddle::detail::cpu {
namespace {

std::string model_name() {
  std::ifstream file{"/proc/cpuinfo"};
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

std::int64_t memory_bytes() {
  const std::int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::int64_t container = 0;
  return std::ifstream{"/sys/fs/cgroup/memory.max"} >> container ? std::min(physical, container)
                                                                 : physical;
}

}  // namespace

Target describe_host() {
  constexpr std::int64_t kLeastL2 = 1 << 20;  // Some systems report none.
  utsname system{};
  uname(&system);
  return {.model = model_name(),
          .architecture = system.machine,
          .processors = thread_count(),
          .l2_bytes = thread_count() * std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), kLeastL2),
          .memory_bytes = memory_bytes()};
}

std::vector<Isa> host_isas() {
#ifdef __x86_64__
  std::vector<Isa> isas;
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq")) {
    isas.push_back(avx512::isa());
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) isas.push_back(avx2::isa());
  isas.push_back(sse2::isa());
  return isas;
#else
  return {neon::isa()};
#endif
}

}  // namespace heddle::detail::cpu
