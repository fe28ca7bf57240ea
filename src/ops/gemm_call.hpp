#pragma once

#include "core/problem.hpp"
#include "heddle/gemm.hpp"

namespace heddle::detail {

/// A call to `gemm`, split into what decides its plan and what does not.
struct GemmCall {
  Request request;
  Arguments arguments;

  /// Refuses types, shapes and options that are wrong wherever the data lies.
  GemmCall(const ConstView& a, const ConstView& b, const View& d, const GemmOptions& options);

  [[nodiscard]] bool empty() const { return request.problem.d.empty(); }
};

/// Refuses data that the call would use, and that is null, on another device, or overwritten while
/// it is read. For a call that is not empty.
void check_memory(const GemmCall& call, const ConstView& a, const ConstView& b, const View& d,
                  const GemmOptions& options, Device device);

}  // namespace heddle::detail
