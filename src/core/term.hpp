#pragma once

// The insides of the public Expr and Result: an epilogue as the user built it, not yet checked.

#include <memory>
#include <optional>

#include "core/access.hpp"
#include "core/program.hpp"
#include "heddle/epilogue.hpp"

namespace heddle::detail {

/// What a tensor has one value for.
enum class Per : std::uint8_t { element, row, column, matrix };

constexpr bool by_row(Per per) { return per == Per::element || per == Per::row; }
constexpr bool by_column(Per per) { return per == Per::element || per == Per::column; }

struct Term {
  Op op = Op::sum;
  std::array<std::shared_ptr<const Term>, 3> operands{};
  std::size_t depth = 1;
  double value = 0;                 // Of a scalar.
  bool up = false;                  // Whether a sum is a gate's second.
  std::optional<ConstView> view{};  // What is loaded, or the second sum's own weights,
  std::optional<Scales> scales{};   // and their scales.
  Per per = Per::element;

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): every load has one.
  [[nodiscard]] const ConstView& tensor() const { return view.value(); }
};

struct Outcome {
  Sink sink = Sink::store;
  std::shared_ptr<const Term> value;  // Null for the sums of an operand.
  std::optional<View> target;         // None for D.
};

inline const Outcome& outcome_of(const Result& result) { return *Access::state(result); }

/// What a sink's target has one value for.
constexpr Per per_of(Sink sink) {
  using enum Per;
  constexpr std::array kPers{element, row, column, matrix, row, column};
  return kPers.at(static_cast<std::size_t>(sink));
}

}  // namespace heddle::detail
