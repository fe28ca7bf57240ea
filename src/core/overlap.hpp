#pragma once

#include "core/matrix.hpp"

namespace heddle::detail {

/// The answers are exact, but for strides so tangled that a bounded search gives up.
enum class Overlap { no, yes, undecided };

/// Whether two matrices, neither empty, share a byte.
Overlap overlap(const Matrix& first, const void* first_data, const Matrix& second,
                const void* second_data);

/// Whether two elements of one matrix, not empty, have the same address.
Overlap self_overlap(const Matrix& matrix);

}  // namespace heddle::detail
