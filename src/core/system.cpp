#include "core/system.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <atomic>
#include <vector>

#include "core/error.hpp"

namespace heddle::detail {

Library::Library(std::string_view title, std::initializer_list<const char*> files) : title_(title) {
  std::vector<std::string> errors;
  for (const char* file : files) {
    handle_ = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    errors.emplace_back(dlerror());
  }
  fail(ErrorCode::unavailable, "{} could not be loaded ({})", title, errors.front());
}

bool Library::is_loaded(const char* file) {
  void* handle = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
  if (handle != nullptr) dlclose(handle);
  return handle != nullptr;
}

std::uint64_t Library::load_count() {
  std::uint64_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* first, std::size_t, void* to) {
        *static_cast<std::uint64_t*>(to) = first->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

Library::Symbol Library::operator[](const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail(ErrorCode::unavailable, "{} is too old: it has no {}", title_, name);
  return {address};
}

int fork_generation() {
  static std::atomic<int> generation{0};
  [[maybe_unused]] static const int watching =
      pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

}  // namespace heddle::detail
