#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace heddle::detail {

/// A shared library, loaded at run time and never unloaded.
class Library {
 public:
  /// Takes the one of `files` that the process has already, or else the first that loads. If none
  /// does, the error says what `title` is missing.
  Library(std::string_view title, const std::vector<std::string>& files);

  /// Where its file is.
  [[nodiscard]] std::string folder() const;

  /// A symbol, as whatever kind of function pointer it is assigned to.
  struct Symbol {
    void* address;
    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };
  [[nodiscard]] Symbol operator[](const char* name) const;

 private:
  std::string title_;
  void* handle_ = nullptr;
};

/// Tells, without loading it, whether the process has a library that can be used.
class LoadWatch {
 public:
  /// `open` is called once the library is there, and throws if it is of no use, such as too old.
  LoadWatch(std::vector<std::string> files, std::function<void()> open)
      : files_(std::move(files)), open_(std::move(open)) {}
  /// Cheap: a miss searches the disk, so it is repeated only once the process has loaded more.
  bool usable();

 private:
  enum class State { absent, usable, useless };

  std::vector<std::string> files_;
  std::function<void()> open_;
  std::atomic<State> state_ = State::absent;
  std::atomic<std::uint64_t> absent_at_ = 0;
};

/// In a struct that has a Library called `library`, declares and finds a function that gives a
/// status.
#define HEDDLE_IMPORT(name, ...) int (*const name)(__VA_ARGS__) = library[#name];

/// Grows by one in each forked child, from the first call on. Threads and drivers started under an
/// earlier number are gone.
int fork_generation();

}  // namespace heddle::detail
