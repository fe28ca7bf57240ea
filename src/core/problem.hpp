#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "core/knobs.hpp"
#include "core/matrix.hpp"
#include "core/program.hpp"
#include "core/signals.hpp"
#include "core/types.hpp"
#include "core/waiting.hpp"
#include "kernels/abi/groups.hpp"
#include "kernels/abi/packing.hpp"

namespace heddle::detail {

/// A GEMM's structure, sizes and alignment classes: all that a plan may depend on.
struct Problem {
  Matrix a;
  Matrix b;  // With a gate, either of its halves.
  Matrix d;
  Few<Matrix, kMaxInputs> inputs{};    // The epilogue's, each broadcast to D's shape.
  Few<Matrix, kMaxTensors> outputs{};  // For each effect: like D, or m x 1, 1 x n or 1 x 1.
  Program epilogue{};
  abi::Scalings scaling{};
  bool fast_accumulation = false;  // Only where it could make a difference.
  abi::Grouping grouping = abi::Grouping::none;
  std::int32_t groups = 0;  // Groups of rows share one D, so they are not its batch.
  abi::PackedOperand
      packing{};  // Such an operand's strides are those of a plain one with every element.
  std::optional<bool> promised_sparse{};  // Whether it is B, if the caller promises that of one.

  [[nodiscard]] std::int64_t m() const { return d.shape.rows; }
  [[nodiscard]] std::int64_t n() const { return d.shape.columns; }
  [[nodiscard]] std::int64_t k() const { return a.shape.columns; }
  [[nodiscard]] std::int64_t batch() const { return d.shape.batch; }
  /// Of each matrix of D, on average.
  [[nodiscard]] std::int64_t mean_k() const {
    return grouping == abi::Grouping::k ? abi::ceil_div(k(), groups) : k();
  }
  /// How many products a call is made of, each with its own B or D.
  [[nodiscard]] std::int64_t products() const { return groups != 0 ? groups : batch(); }
  /// The most tiles of so many rows that a column of D may need, wherever its groups end.
  [[nodiscard]] std::int64_t row_tiles(std::int64_t rows) const {
    const std::int64_t pieces = grouping == abi::Grouping::rows ? std::int64_t{groups} + 1 : 1;
    return abi::min(m(), (m() + pieces * (rows - 1)) / rows);
  }
  [[nodiscard]] bool has_tables() const { return scaling.by_span() || packing.has_table(); }
  [[nodiscard]] Type sum_type() const { return sum_of(a.type, b.type); }
  [[nodiscard]] bool is_fp8() const { return info(a.type).is_fp8() && info(b.type).is_fp8(); }
  /// What the epilogue computes in: f32, f64 or i32.
  [[nodiscard]] Type epilogue_type() const { return info(d.type).sum; }
  bool operator==(const Problem&) const = default;
};

/// The problem whose D is the transpose of this one's. Its A is this one's B, transposed, and its
/// groups of rows are of columns.
Problem transposed(const Problem& problem);

/// The pointers and scalars of one call.
struct Arguments {
  const void* a = nullptr;
  const void* b = nullptr;
  const void* up = nullptr;  // B's second half, if there are two.
  void* d = nullptr;
  std::array<const void*, kMaxInputs> inputs{};
  std::array<void*, kMaxTensors> outputs{};
  std::array<double, kMaxScalars> scalars{};
  abi::Tables tables{};
  abi::GroupEnds ends{};
  bool multiplies = true;  // If not, the products are zeros, and must not read A or B.
  abi::Flags wait{};
  abi::Flags announce{};
  Seconds deadline{};
  const abi::Signals* signals = nullptr;  // What a GPU's provider makes of those three.
};

/// A problem with the caller's constraints on its plan. Plans are cached under this key.
struct Request {
  Problem problem;
  std::size_t scratch_limit = SIZE_MAX;
  Knobs pins;
  std::int32_t use_vendor = 0;
  std::int32_t batch_invariant = 0;
  std::int64_t max_sms = 0;  // 0 for all.
  SignalRequest signals{};

  /// Whether a launch may start before the one that it follows has ended.
  [[nodiscard]] bool lets_next_start() const { return max_sms == 0 && !signals.kind.any(); }
  bool operator==(const Request&) const = default;
};

std::size_t hash(const Request& request);

std::string_view name_of(abi::Grouping grouping);
std::string_view name_of(abi::Form form);

/// "bf16", or "bf16_by_e4m3".
std::string inputs_name(const Problem& problem);

/// For logs: "4096x4096x1024 bf16 -> f32 rcr".
std::string text(const Problem& problem);

/// One line that is the same for the requests that may share a tuned configuration. It has each
/// matrix's alignment but not its strides, and neither the pins nor the scratch limit.
std::string tuning_key(const Request& request);

}  // namespace heddle::detail
