#pragma once

// Planning for a GPU that is not there.

#include <string>

#include "core/problem.hpp"
#include "core/target.hpp"
#include "harness/case.hpp"
#include "heddle/gemm.hpp"

namespace heddle::harness {

/// The usual GPU of an architecture; for an unknown one, a GPU of an H100's size.
detail::Target gpu_of(const std::string& architecture);
/// The same for a user's text, such as sm_90, but it refuses an unknown architecture.
detail::Target known_gpu(const std::string& architecture);

/// What `gemm` would ask the planner for a case.
detail::Request request_for(const Case& problem, GemmOptions options = {},
                            const detail::Target& target = gpu_of("sm_90a"));

}  // namespace heddle::harness
