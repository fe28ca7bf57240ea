#pragma once

// Checks each tensor of a call against D, and gives its normal form. Errors start with `what`.

#include <functional>
#include <string>
#include <string_view>

#include "core/matrix.hpp"
#include "core/term.hpp"
#include "core/types.hpp"

namespace heddle::detail {

/// For errors: "f16, bf16 or f32".
std::string names_of_types(const std::function<bool(const TypeInfo&)>& wanted);

void check_batch(const Shape& tensor, std::string_view what, const Shape& d);

/// Views with null data, which `prepare` takes, are on any device.
void check_device(const ConstView& view, std::string_view what, const View& d);

/// Refuses a type other than those that D could have, with the same epilogue.
void check_like_d(Type type, std::string_view what, Type d);

/// Refuses a view whose elements share memory.
Matrix describe_written(const ConstView& view, std::string_view what);

/// An input of the epilogue, broadcast to D's shape.
Matrix describe_input(const ConstView& view, Per per, std::string_view what, const View& d);

Matrix describe_output(const View& view, Sink sink, std::string_view what, const View& d);

}  // namespace heddle::detail
