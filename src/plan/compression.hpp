#pragma once

#include "core/packed.hpp"
#include "core/problem.hpp"

namespace heddle::detail {

/// A call that first packs the operand which its caller promises to be sparse. Each half of that
/// has a layout's bytes at the start of the scratch.
struct Compression {
  Request product;  // With the scratch that is left.
  Matrix lines;     // The operand as it is given, lines x k.
  PackedLayout layout;
  std::size_t halves;

  [[nodiscard]] std::size_t bytes() const { return halves * layout.bytes; }
};

/// Empty where the call multiplies the operand as it is, since the GPU has no sparse instruction
/// for it, or the copy would not go with the rest of the request.
std::optional<Compression> compression_for(const Request& request, const Target& target);

}  // namespace heddle::detail
