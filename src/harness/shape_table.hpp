#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "harness/shape_file.hpp"

namespace heddle::harness {

/// Whether a line names the columns m, n and k, or batch, features and dim.
bool is_header(const std::string& line);

/// None if the text has no header row. Errors name `source` and the line.
std::optional<ShapeFile> parse_table(std::string text, std::string_view source);

}  // namespace heddle::harness
