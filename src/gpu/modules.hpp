#pragma once

#include <map>
#include <mutex>
#include <string>

#include "gpu/disk_cache.hpp"
#include "gpu/driver.hpp"
#include "gpu/frees.hpp"

namespace heddle::detail::gpu {

/// All that decides a kernel's binary.
std::string cache_key(const KernelSource& source, const Compiler& compiler,
                      const std::string& architecture);

/// A kernel's binary: from the cache, or else compiled and stored there.
std::string binary_of(const KernelSource& source, const Compiler& compiler,
                      const std::string& architecture, const DiskCache& cache);

/// The kernels that one device has loaded.
class Modules {
 public:
  Modules(Driver& driver, Frees& frees) : driver_(driver), frees_(frees) {}

  /// Threads that ask for different kernels compile at the same time.
  LoadedKernel get(const KernelSource& source, KernelNeeds needs = {});

 private:
  struct Slot {
    std::mutex mutex;
    LoadedKernel function;
  };

  Driver& driver_;
  Frees& frees_;
  std::mutex mutex_;
  std::map<std::string, Slot> slots_;
};

}  // namespace heddle::detail::gpu
