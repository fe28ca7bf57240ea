#pragma once

#include <vector>

#include "plan/gpu.hpp"

namespace heddle::detail {

using ChoicesFor = std::vector<GpuChoice> (*)(const Request&, const Target&);

/// A server meets every m, and must not compile for each. So one n and k have a short list of
/// kernels, and this moves the best of the `ranked` choices that is on it to the front.
void prefer_shortlist(std::vector<GpuChoice>& ranked, const Request& request, const Target& target,
                      ChoicesFor choices_for);

}  // namespace heddle::detail
