#include "harness/shape_table.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string.hpp>
#include <boost/tokenizer.hpp>

#include "core/error.hpp"

namespace heddle::harness {
namespace {

using detail::refuse;
using Fields = std::vector<std::string>;

using Required = std::array<std::string_view, 3>;
constexpr Required kOfGemm{"m", "n", "k"};
constexpr Required kOfInteraction{"batch", "features", "dim"};

std::vector<std::string> lines_of(std::string text) {
  boost::erase_all(text, "\xef\xbb\xbf");
  boost::replace_all(text, "\xc2\xa0", " ");
  boost::replace_all(text, "\r\n", "\n");
  std::vector<std::string> lines;
  boost::split(lines, text, [](char c) { return c == '\n' || c == '\r'; });
  return lines;
}

Fields split(const std::string& line, char separator) {
  Fields fields;
  using Separator = boost::escaped_list_separator<char>;
  for (const std::string& token :
       boost::tokenizer<Separator>{line, Separator{"", {separator}, "\""}}) {
    std::string field = boost::trim_copy(token);
    if (separator != ' ' || !field.empty()) fields.push_back(std::move(field));
  }
  return fields;
}

struct Header {
  char separator;
  Fields columns;
  Required required;
  int line;
};

std::optional<Header> as_header(const std::string& line, int number = 0) {
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    Fields columns = split(boost::to_lower_copy(line), separator);
    for (const Required& required : {kOfGemm, kOfInteraction}) {
      if (!std::ranges::all_of(required,
                               [&](auto it) { return std::ranges::count(columns, it) > 0; }))
        continue;
      // In a title such as "shapes as m n k", the letters are not columns.
      const bool is_title = separator == ' ' && columns[0] != "name" && columns[0].size() > 1 &&
                            std::ranges::count(required, columns[0]) == 0;
      if (is_title) continue;
      for (std::string& column : columns)
        std::ranges::replace_if(column, boost::is_any_of(" -"), '_');
      return Header{separator, columns, required, number};
    }
  }
  return {};
}

void read_row(auto& row, ShapeFile& file, const Header& header, Fields fields,
              std::string_view source) {
  const auto& [separator, columns, required, line] = header;
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  if (fields.size() > columns.size() || (separator == ' ' && fields.size() != columns.size())) {
    refuse("it has {} fields, but the header has {}", fields.size(), columns.size());
  }
  fields.resize(columns.size());

  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (fields[i].empty()) {
      if (std::ranges::count(required, columns[i]) > 0) refuse("{} is missing", columns[i]);
    } else if (!row.set(columns[i], fields[i])) {
      file.notices.insert(fmt::format("{}: ignoring the column '{}'", source, columns[i]));
    } else if (std::ranges::count(columns, columns[i]) > 1) {
      refuse("the header on line {} has two columns called {}", line, columns[i]);
    }
  }
  if (boost::iequals(row.name, "total"))
    refuse("it is called '{}', like a sum of rows; remove it, or rename it", row.name);
  row.check_layouts();
}

void add_row(ShapeFile& file, const Header& header, const Fields& fields, std::string_view source) {
  if (header.required == kOfGemm) {
    read_row(file.rows.emplace_back(), file, header, fields, source);
  } else {
    read_row(file.interactions.emplace_back(), file, header, fields, source);
  }
  if (!file.rows.empty() && !file.interactions.empty())
    refuse("a file has GEMMs or dot interactions, and this has both");
}

/// Empty rows, rules, fences and comments.
bool says_nothing(const std::string& line) {
  return line.find_first_not_of(" \t,;|\"-:=") == std::string::npos || line.starts_with("```") ||
         (line.starts_with('#') &&
          line.find_first_of(",;\t") != 1);  // Unless # is a column's name.
}

}  // namespace

bool is_header(const std::string& line) { return !says_nothing(line) && as_header(line); }

std::optional<ShapeFile> parse_table(std::string text, std::string_view source) {
  ShapeFile file;
  std::optional<Header> header;
  int number = 0;
  for (const std::string& line : lines_of(std::move(text))) {
    ++number;
    if (says_nothing(line)) {
      if (!header && line.starts_with('#'))
        header = as_header(line.substr(1), number);  // As NumPy writes it.
      continue;
    }
    try {
      if (auto found = as_header(line, number)) {
        header = std::move(found);
      } else if (header) {
        add_row(file, *header, split(line, header->separator), source);
      }
    } catch (const Error& error) {
      const bool open = std::ranges::count(line, '"') % 2 == 1;
      refuse("{}, line {}: {}", source, number,
             open ? "a quoted cell has a line break, or no end" : error.what());
    }
  }
  if (!header) return {};
  if (file.rows.empty() && file.interactions.empty()) refuse("{} has a header but no rows", source);
  return file;
}

}  // namespace heddle::harness
