#pragma once

#include <string_view>
#include <vector>

#include "harness/case.hpp"

namespace heddle::harness {

inline constexpr auto kScaleNames =
    std::to_array<std::string_view>({"scale_tensor", "scale_row", "scale_block"});

/// Takes "scale_row_bias" apart. The first may be empty, and the second "none".
std::pair<std::string_view, std::string_view> scales_and_fusion(std::string_view name);

/// The epilogues that suites and the command line can name, "none" among them.
std::vector<std::string_view> fusion_names();

/// Whether D is half as wide as B.
inline bool is_gate(std::string_view name) { return name == "swiglu"; }
/// Whether D is the plain product, so that a pass for the epilogue reads only A.
inline bool only_sums_a(std::string_view name) { return name == "dbias_a"; }

/// One of those, with tensors of D's type that lie as D does.
Fusion fusion_named(std::string_view name, const Layout& d);

}  // namespace heddle::harness
