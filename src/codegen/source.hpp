#pragma once

// Generates what a template cannot say: a configuration's value, an epilogue's expression, and
// wgmma, which names every register of its result. No GEMM's source depends on its sizes.

#include <span>
#include <string>

#include "core/embedded.hpp"
#include "core/packed.hpp"
#include "core/problem.hpp"
#include "core/reductions.hpp"
#include "kernels/abi/hopper.hpp"
#include "kernels/abi/interaction.hpp"
#include "kernels/abi/portable.hpp"
#include "kernels/abi/repack.hpp"

namespace heddle::detail {

/// Everything under kernels/. The build generates this function.
std::span<const EmbeddedFile> kernel_files();

/// A translation unit with one kernel. It may include any of kernel_files().
struct KernelSource {
  std::string entry;  // What a profiler shows.
  std::string text;
};

KernelSource gemm_source(const abi::hopper::Config& config, const Problem& problem);
KernelSource gemm_source(const abi::portable::Config& config, const Problem& problem);
KernelSource quantize_source(Type from, Type to, bool joins_rows, bool joins_columns);
KernelSource interaction_source(const abi::interaction::Config& config, Type type);
KernelSource repack_source(const abi::RepackConfig& config);
KernelSource fold_source(const Fold& fold);
KernelSource pack_source(const PackJob& job);
KernelSource segments_source();
KernelSource settle_source();
KernelSource flag_helper_source();
/// An ordinary kernel that does nothing. The timer puts it between calls to keep them apart.
KernelSource idle_source();

}  // namespace heddle::detail
