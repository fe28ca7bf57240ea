#include "plan/portable_route.hpp"

#include <algorithm>

#include "core/packed.hpp"

namespace heddle::detail {
namespace {

using namespace abi::portable;
using abi::u32;
using KernelConfig = abi::portable::Config;

/// `source` is m x k or n x k.
Operand operand_for(const Matrix& source, u32 extent, u32 depth, const KernelConfig& config) {
  const bool k_major = source.rows_are_lines();
  const Matrix lines = source.transposed_if(!k_major);
  const u32 element_bytes = config.a.element_bytes;
  // ldmatrix can transpose 16-bit values, and f64 is read by element.
  const bool either = config.instruction == kMmaSync && (element_bytes == 2 || element_bytes == 8);
  Operand operand{extent,
                  depth,
                  element_bytes,
                  k_major,
                  either ? k_major : config.instruction != kFma,
                  lines.strides.column == 1};
  operand.stored_bytes = bytes_of(source.type);

  const u32 whole = whole_piece_bytes(lines);
  const u32 share = std::max(extent * depth * operand.stored_bytes / config.threads(), 1U);
  operand.ragged = operand.contiguous && whole < 4 && share >= 16 &&
                   (k_major ? depth : extent) * operand.stored_bytes >= 16;
  operand.piece_bytes = operand.ragged ? 16 : std::min(whole, share);
  return operand;
}

/// Sparse values count as a byte each, like their share of memory.
Operand packed_operand(Type type, abi::Form form, u32 extent, u32 depth) {
  const auto packed_depth = static_cast<u32>(abi::kPackedPiece * 2 / packed_bytes(type, form, 2));
  return {extent, depth, 2, true, true, true, abi::kPackedPiece, false, 1, packed_depth};
}

/// cp.async moves 4, 8 or 16 bytes, and keeps them together.
void choose_transfer(KernelConfig& config) {
  const auto together = [](const Operand& operand) {
    const bool apart = operand.transposes() || operand.ragged;
    return std::min(operand.piece_bytes, apart ? operand.element_bytes : 16);
  };
  const bool async = config.instruction != kMfma && !config.a.widens() && !config.b.widens() &&
                     std::min(together(config.a), together(config.b)) >= 4;
  config.transfer = async ? Transfer::async : Transfer::registers;
  if (!async) return;
  config.a.piece_bytes = together(config.a);
  config.b.piece_bytes = together(config.b);
}

/// As many of a lane's neighbouring sums as D's alignment allows. mma.sync's lanes can gather more.
u32 store_run_for(const Matrix& d, const KernelConfig& config) {
  const u32 allowed = whole_piece_bytes(d.transposed_if(config.swap)) / bytes_of(d.type);
  if (config.instruction == kMmaSync) {
    return allowed == 8 && bits(d.type) == 16 && config.blocks_across() > 1 ? 8
                                                                            : std::min(allowed, 2U);
  }
  return d.type == Type::f64 ? 1 : std::min(allowed, 4U);
}

}  // namespace

Type wide_type(const Problem& problem) {
  return problem.a.type == Type::f16 || problem.b.type == Type::f16 ? Type::f16 : Type::bf16;
}

u32 staged_bytes(const Problem& problem, const Architecture& architecture) {
  // The instruction takes 64 of FP8 at once, which must lie in one span.
  const auto is_native = [&](Type type) {
    return info(type).is_fp8() && problem.scaling.span >= kMfma.depth_bytes &&
           architecture.fp8 == (info(type).fp8.fnuz() ? MfmaFp8::fnuz : MfmaFp8::ocp);
  };
  const bool as_stored = problem.is_fp8() ? is_native(problem.a.type) && is_native(problem.b.type)
                                          : problem.a.type == problem.b.type;
  return bytes_of(as_stored ? problem.a.type : wide_type(problem));
}

void route(KernelConfig& config, const Problem& problem, u32 m, u32 n, u32 k) {
  const auto operand = [&](const Matrix& source, u32 extent, bool of_b) {
    const abi::Form form = problem.packing.form_of(of_b);
    return form == abi::Form::plain ? operand_for(source, extent, k, config)
                                    : packed_operand(source.type, form, extent, k);
  };
  config.a = operand(problem.a, m, false);
  config.b = operand(problem.b.transposed(), n, true);
  choose_transfer(config);
  config.store_run = store_run_for(problem.d, config);
}

}  // namespace heddle::detail
