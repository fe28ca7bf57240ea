#pragma once

#include <span>
#include <string_view>

#include "core/matrix.hpp"
#include "heddle/gemm.hpp"

namespace heddle::detail {

/// Memory that a call uses.
struct Operand {
  enum class Use : std::uint8_t {
    read,
    read_in_step,  ///< By the thread that then writes the same element, so it may be an output too.
    written_in_step,
    written,
  };

  std::string_view name;
  Matrix matrix;
  const void* data;
  Device device;
  Use use;
};

/// Refuses data that is null, on another device, written twice, or overwritten while it is read.
/// The operands are not empty, and those that are written come first.
void check_memory(std::span<const Operand> operands, const Scratch& scratch, Device device);

}  // namespace heddle::detail
