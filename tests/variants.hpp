#pragma once

#include <vector>

#include "codegen/source.hpp"
#include "harness/absent_gpu.hpp"
#include "plan/gpu.hpp"
#include "tests/support.hpp"

namespace heddle::test {

using harness::gpu_of;
using harness::request_for;

/// A problem with ragged edges, and a kernel for it that has more tiles than blocks.
struct Variant {
  Case problem;
  GemmOptions options;
};

/// A case at other sizes. `resize` takes each layout, with its new rows and columns.
Case resized(Case problem, int64_t m, int64_t n, int64_t k,
             void (*resize)(Layout&, int64_t, int64_t));

std::string text(const Variant& variant);
detail::KernelSource source_of(const Variant& variant, const std::string& architecture);

/// Every tile on the Hopper planner's menu, several times: with the layouts, types, swaps, clusters
/// and epilogues in turn.
const std::vector<Variant>& hopper_variants();

/// At the sizes of a model: one that only waits, and some that announce too.
std::vector<Variant> signalled_variants();

inline constexpr std::size_t kPortableVariants = 30;
/// Every input type with every way to load, and the layouts, epilogues and schedules in turn. Every
/// other one has the tile that needs the most registers.
Variant portable_variant(std::size_t index, const std::string& architecture);

}  // namespace heddle::test
