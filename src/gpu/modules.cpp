#include "gpu/modules.hpp"

#include <chrono>

#include "core/files.hpp"
#include "core/log.hpp"

namespace heddle::detail::gpu {

std::string cache_key(const KernelSource& source, const Compiler& compiler,
                      const std::string& architecture) {
  std::string key = compiler.identity(architecture) + '\0' + source.text;
  for (const auto [path, text] : kernel_files())
    key += fmt::format("{0}{1}{0}{2}", '\0', path, text);
  return key;
}

std::string binary_of(const KernelSource& source, const Compiler& compiler,
                      const std::string& architecture, const DiskCache& cache) {
  bool cached = true;
  std::string binary = cache.find_or_make(cache_key(source, compiler, architecture), [&] {
    cached = false;
    const auto start = std::chrono::steady_clock::now();
    Compiled compiled = compiler.compile(source, architecture);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    log("compiled {} in {:.2f} s", source.entry, took.count());
    return std::move(compiled.binary);
  });
  if (cached) log("read {} from the cache", source.entry);
  return binary;
}

LoadedKernel Modules::get(const KernelSource& source, KernelNeeds needs) {
  std::unique_lock all{mutex_};
  Slot& slot = slots_[source.text];
  all.unlock();

  const std::scoped_lock one{slot.mutex};
  if (slot.function.handle == nullptr) {
    const std::string binary = binary_of(source, driver_.compiler(), driver_.target().architecture,
                                         DiskCache{cache_folder()});
    frees_.between_waits(
        [&] { slot.function = {driver_.load(binary, source.entry, needs), needs.shared_bytes}; });
  }
  return slot.function;
}

}  // namespace heddle::detail::gpu
