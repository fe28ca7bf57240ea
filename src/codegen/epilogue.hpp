#pragma once

#include <string>

#include "core/problem.hpp"

namespace heddle::detail {

/// The problem's expression, as the struct Epilogue that kernels/common/epilogue.cuh describes.
std::string epilogue_code(const Problem& problem);

}  // namespace heddle::detail
