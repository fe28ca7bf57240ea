#include "tests/emulator/nvidia/assembly.hpp"

#include <boost/algorithm/string/replace.hpp>

namespace heddle::emulator {
namespace {

/// Blanks the colons and commas of the statement whose parenthesis opens at `at`.
void drop_separators(std::string& source, std::size_t at) {
  int depth = 0;
  do {
    char& letter = source.at(at);
    if (letter == '"') at = source.find('"', at + 1);
    if (letter == '(') ++depth;
    if (letter == ')') --depth;
    if (depth == 1 && (letter == ':' || letter == ',')) letter = ' ';
    ++at;
  } while (depth > 0);
}

}  // namespace

std::string with_calls_for_assembly(std::string source) {
  const std::string call = "emulator::ptx(";
  boost::replace_all(source, "asm volatile(", call);
  boost::replace_all(source, "asm(", call);
  for (std::size_t at = 0; (at = source.find(call, at)) != std::string::npos;) {
    at += call.size() - 1;
    drop_separators(source, at);
  }
  for (const std::string use : {"\"", "\"=", "\"+"}) {
    for (const char* kind : {"h\"", "r\"", "l\"", "f\"", "d\"", "n\""})
      boost::replace_all(source, use + kind, " PTX_OPERAND");
  }
  return boost::replace_all_copy(source, "\"memory\"", "");
}

}  // namespace heddle::emulator
