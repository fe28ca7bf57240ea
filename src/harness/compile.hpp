#pragma once

// Compiling kernels ahead of their use, on every core.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "codegen/source.hpp"
#include "core/target.hpp"
#include "harness/interaction_case.hpp"
#include "heddle/gemm.hpp"
#include "runtime/tuning_store.hpp"

namespace heddle::harness {

struct Call {
  Case problem;
  GemmOptions options;
};

/// Runs every task, and then throws the first one's error that has any.
void in_parallel(std::size_t tasks, const std::function<void(std::size_t)>& task);

/// Compiles and loads the calls' kernels. A call that fails here fails again when it is made.
void prepare_in_parallel(std::span<const Call> calls, Device device);

/// The kernel of a call that is not empty.
detail::KernelSource interaction_source_for(const detail::Interaction& call,
                                            const detail::Target& target);

struct CachedKernel {
  std::string name;
  std::size_t bytes = 0;
  bool compiled = false;  // If not, the cache had it already.
};

/// Fills the kernel cache for a GPU that need not be there.
class Precompiler {
 public:
  explicit Precompiler(detail::Target target);

  /// Notes the kernels of the planner's choice, which it gives, and those of the call's winners on
  /// each tuned model of this architecture. Throws if the call has no plan.
  Config add(const Call& call);
  /// Notes those of both directions.
  void add(const InteractionCase& problem);
  /// Throws if there is no compiler, or if any kernel is not in the cache afterwards.
  [[nodiscard]] std::vector<CachedKernel> fill_cache() const;

 private:
  void add_sources(const detail::Request& request);

  detail::Target target_;
  std::vector<detail::TuningStore> stores_;
  std::map<std::string, std::string> entries_;  // By their source text.
};

}  // namespace heddle::harness
