#pragma once

#include <string>

namespace heddle::emulator {

/// Turns each statement of inline assembly into a call that has its text and its operands.
std::string with_calls_for_assembly(std::string source);

}  // namespace heddle::emulator
