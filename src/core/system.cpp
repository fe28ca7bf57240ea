#include "core/system.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <array>
#include <climits>

#include "core/error.hpp"

namespace heddle::detail {
namespace {

void* find_loaded(const std::vector<std::string>& files) {
  for (const std::string& file : files) {
    if (void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD)) return handle;
  }
  return nullptr;
}

std::uint64_t load_count() {
  std::uint64_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* first, std::size_t, void* to) {
        *static_cast<std::uint64_t*>(to) = first->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

}  // namespace

bool LoadWatch::usable() {
  if (state_ == State::absent) {
    const std::uint64_t count = load_count();
    if (count == absent_at_ || find_loaded(files_) == nullptr) {
      absent_at_ = count;
      return false;
    }
    state_ = why_fails(open_).empty() ? State::usable : State::useless;
  }
  return state_ == State::usable;
}

Library::Library(std::string_view title, const std::vector<std::string>& files)
    : title_(title), handle_(find_loaded(files)) {
  if (handle_ != nullptr) return;
  std::string why;
  for (const std::string& file : files) {
    handle_ = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    // A file that is there and does not load says more than one that is absent.
    const std::string error = dlerror();
    if (why.empty() || !error.starts_with(file + ": cannot open")) why = error;
  }
  fail(ErrorCode::unavailable, "{} could not be loaded ({})", title, why);
}

std::string Library::folder() const {
  std::array<char, PATH_MAX> path{};
  dlinfo(handle_, RTLD_DI_ORIGIN, path.data());
  return path.data();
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
