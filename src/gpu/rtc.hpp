#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/architecture.hpp"
#include "core/system.hpp"
#include "gpu/compiler.hpp"

namespace heddle::detail::gpu {

// What NVRTC and hipRTC have in common: Heddle's name, theirs, and the parameters.
// clang-format off
#define HEDDLE_COMPILER_FUNCTIONS(X)                                                               \
  X(create, nvrtcCreateProgram, hiprtcCreateProgram, void**, const char*, const char*, int,        \
    const char* const*, const char* const*)                                                        \
  X(destroy, nvrtcDestroyProgram, hiprtcDestroyProgram, void**)                                    \
  X(build, nvrtcCompileProgram, hiprtcCompileProgram, void*, int, const char* const*)              \
  X(size_log, nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, void*, std::size_t*)                \
  X(get_log, nvrtcGetProgramLog, hiprtcGetProgramLog, void*, char*)                                \
  X(size_binary, nvrtcGetCUBINSize, hiprtcGetCodeSize, void*, std::size_t*)                        \
  X(get_binary, nvrtcGetCUBIN, hiprtcGetCode, void*, char*)
// clang-format on

/// NVRTC or hipRTC.
class Rtc : public Compiler {
 public:
  Rtc(Maker maker, Library library) : maker_(maker), library_(std::move(library)) {}

  [[nodiscard]] std::string identity(const std::string& architecture) const final;
  [[nodiscard]] Compiled compile(const KernelSource& source,
                                 const std::string& architecture) const final;

 protected:
  [[nodiscard]] const Library& library() const { return library_; }

 private:
  /// Name and version.
  [[nodiscard]] virtual std::string title() const = 0;
  /// They forbid fused multiply-adds, or an epilogue would round differently in each kernel.
  [[nodiscard]] virtual std::vector<std::string> options(const std::string& architecture) const = 0;
  /// Goes before every source.
  [[nodiscard]] virtual std::string prelude() const { return {}; }

  Maker maker_;
  Library library_;
#define HEDDLE_IMPORT_EITHER(name, cuda, hip, ...) \
  int (*const name##_)(__VA_ARGS__) = library_[maker_ == Maker::nvidia ? #cuda : #hip];
  HEDDLE_COMPILER_FUNCTIONS(HEDDLE_IMPORT_EITHER)
#undef HEDDLE_IMPORT_EITHER
};

}  // namespace heddle::detail::gpu
