#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "harness/interaction_case.hpp"
#include "harness/row.hpp"

namespace heddle::harness {

/// It has GEMMs or dot interactions, and not both.
struct ShapeFile {
  std::vector<Row> rows;
  std::set<std::string> notices;  // Of what was ignored.
  std::vector<InteractionRow> interactions{};
};

/// Reads a table as spreadsheets save it and people type it, or a log of calls. Errors name
/// `source` and the line.
ShapeFile parse_shapes(std::string_view bytes, std::string_view source);
/// The same, in one pass, so the path may be a pipe's.
ShapeFile read_shapes(const std::string& path);

}  // namespace heddle::harness
