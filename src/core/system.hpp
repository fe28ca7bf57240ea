#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace heddle::detail {

/// A shared library, loaded at run time and never unloaded.
class Library {
 public:
  /// Opens the first of `files` that loads. If none does, the error says what `title` is missing.
  Library(std::string_view title, std::initializer_list<const char*> files);

  /// Whether the process has loaded this file already. A miss searches the disk.
  static bool is_loaded(const char* file);
  /// Grows whenever the process loads a library. Cheap.
  static std::uint64_t load_count();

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

/// In a struct that has a Library called `library`, declares and finds a function that gives a
/// status.
#define HEDDLE_IMPORT(name, ...) int (*const name)(__VA_ARGS__) = library[#name];

/// Grows by one in each forked child, from the first call on. Threads and drivers started under an
/// earlier number are gone.
int fork_generation();

}  // namespace heddle::detail
