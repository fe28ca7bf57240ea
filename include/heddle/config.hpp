#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "heddle/export.hpp"

namespace heddle {

/// Choices of kernel, tile and schedule. The planner makes those that it leaves open.
class HEDDLE_API Config {
 public:
  /// Leaves every choice open.
  Config() = default;
  /// From text such as "tile=128x256x64,schedule=cooperative".
  explicit Config(std::string_view text);

  /// Text that gives this configuration again.
  [[nodiscard]] std::string text() const;
  bool operator==(const Config&) const = default;

 private:
  friend detail::Access;
  std::array<std::int32_t, 24> state_{};
};

}  // namespace heddle
