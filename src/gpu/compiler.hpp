#pragma once

#include <string>

#include "codegen/source.hpp"

namespace heddle::detail::gpu {

struct Compiled {
  std::string binary;
  std::string log;  // With the assembler's report of registers and spills.
};

/// A run-time compiler. It needs no driver and no device. Any thread may use it.
class Compiler {
 public:
  virtual ~Compiler() = default;
  /// All that decides the binary, besides the source: name, version and options.
  [[nodiscard]] virtual std::string identity(const std::string& architecture) const = 0;
  [[nodiscard]] virtual Compiled compile(const KernelSource& source,
                                         const std::string& architecture) const = 0;
};

}  // namespace heddle::detail::gpu
