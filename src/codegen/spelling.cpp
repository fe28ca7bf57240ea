#include "codegen/spelling.hpp"

#include <fmt/format.h>

#include <array>
#include <string_view>

namespace heddle::detail {

std::string sharing_code(const abi::Sharing& sharing) {
  return fmt::format("{{{}, {}, {}}}", sharing.in_grid, sharing.in_cluster, sharing.serial);
}

std::string grouping_code(abi::Grouping grouping) {
  return fmt::format("Grouping::{}", name_of(grouping));
}

std::pair<const char*, const char*> names_of(abi::portable::Instruction instruction) {
  if (instruction == abi::portable::kMfma) return {"amd/mfma", "Mfma"};
  if (instruction == abi::portable::kFma) return {"nvidia/fma", "Fma"};
  if (instruction == abi::portable::kDot) return {"nvidia/fma", "Dot"};
  return {"nvidia/mma", "MmaSync"};
}

std::string scaling_code(abi::Scalings scaling) {
  constexpr std::array kNames{"none", "whole_k", "lines", "blocks"};
  return fmt::format("{{Scaling::{}, Scaling::{}, {}}}",
                     kNames.at(static_cast<std::size_t>(scaling.a)),
                     kNames.at(static_cast<std::size_t>(scaling.b)), scaling.span);
}

std::string packing_code(abi::PackedOperand packing) {
  return fmt::format("{{Form::{}, {}, {}}}", name_of(packing.form), packing.of_b,
                     packing.zero_points);
}

std::string signalling_code(abi::Signalling signalling) {
  return fmt::format("{{{}, {}, {}}}", signalling.waits, signalling.announces,
                     signalling.of_columns);
}

OptionalParameters::OptionalParameters(const Problem& problem, abi::Signalling signalling) {
  const auto add = [&](bool used, std::string_view type, std::string_view name) {
    if (used) members += fmt::format("  {} {};\n", type, name);
    pointers += used ? fmt::format("&all.{}, ", name) : "nullptr, ";
  };
  add(problem.has_tables(), "Tables", "tables");
  add(problem.groups != 0, "Segments", "segments");
  add(signalling.any(), "Signals", "signals");
}

}  // namespace heddle::detail
