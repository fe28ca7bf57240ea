#pragma once

#include <string>

#include "codegen/source.hpp"

namespace heddle::detail::gpu {

struct Compiled {
  std::string binary;
  std::string log;  // With NVIDIA's report of registers and spills.
};

/// A run-time compiler. It needs no device. Any thread may use it.
class Compiler {
 public:
  virtual ~Compiler() = default;
  /// If this version cannot compile for an architecture, the error says which can.
  virtual void require(const std::string& architecture) const = 0;
  /// All that decides the binary, besides the source: name, version and options.
  [[nodiscard]] virtual std::string identity(const std::string& architecture) const = 0;
  [[nodiscard]] virtual Compiled compile(const KernelSource& source,
                                         const std::string& architecture) const = 0;
};

}  // namespace heddle::detail::gpu
