#include "ops/operand.hpp"

#include "core/error.hpp"
#include "core/overlap.hpp"
#include "runtime/registry.hpp"
#include "runtime/scratch.hpp"

namespace heddle::detail {
namespace {

using enum Operand::Use;

void check_apart(const Operand& output, const Operand& other) {
  const bool in_step = output.use == written_in_step && other.use == read_in_step;
  if (in_step && other.data == output.data && other.matrix == output.matrix) return;
  const Overlap found = overlap(output.matrix, output.data, other.matrix, other.data);
  if (found == Overlap::no) return;
  refuse("{} at {} {} {} at {}{}", output.name, output.data,
         found == Overlap::yes ? "overlaps" : "has strides too tangled to prove it apart from",
         other.name, other.data,
         in_step ? fmt::format("; {} may be {} itself, but no part of it", other.name, output.name)
                 : "");
}

Operand operand_of(std::span<std::byte> buffer, Device device) {
  const Matrix bytes{{1, static_cast<std::int64_t>(buffer.size())}, {0, 1}, Type::i8};
  return {"the scratch buffer", bytes, buffer.data(), device, written};
}

}  // namespace

void check_memory(std::span<const Operand> operands, const Scratch& scratch, Device device) {
  const bool uses_buffer = scratch.buffer && scratch_limit(scratch) > 0;
  for (const Operand& operand : operands) {
    if (operand.data == nullptr) refuse("{} is null", operand.name);
    check_together(operand.name, operand.device, "the stream", device);
    if (uses_buffer) check_apart(operand_of(*scratch.buffer, device), operand);
    for (const Operand* earlier = operands.data(); earlier != &operand; ++earlier) {
      if (earlier->use == written || earlier->use == written_in_step)
        check_apart(*earlier, operand);
    }
  }
}

}  // namespace heddle::detail
