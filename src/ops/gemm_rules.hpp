#pragma once

// Which types, shapes and options of `gemm` go together. Each function refuses those that do not.

#include <string_view>

#include "core/program.hpp"
#include "heddle/gemm.hpp"

namespace heddle::detail {

void check_types(Type a, Type b, Type d);
/// `halves` is 2 if B is both of a gate's matrices.
void check_shapes(const Shape& a, const Shape& b, const Shape& d, int halves);
void check_c(const ConstView& c, const View& d);
void check_program(const Program& program, Type d, const GemmOptions& options);
/// For a call whose A or B is packed weights. Errors start with `what`.
void check_packed(std::string_view what, bool of_b, const Program& program,
                  const GemmOptions& options);
void check_options(const GemmOptions& options);

}  // namespace heddle::detail
