#pragma once

// Planning for a GPU that is not there.

#include <string>

#include "core/problem.hpp"
#include "core/target.hpp"
#include "harness/case.hpp"
#include "heddle/gemm.hpp"

namespace heddle::harness {

/// A GPU of an H100's size.
detail::Target gpu_of(const std::string& architecture);

/// What `gemm` would ask the planner for a case.
detail::Request request_for(const Case& problem, GemmOptions options = {});

}  // namespace heddle::harness
