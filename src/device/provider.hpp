#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "core/problem.hpp"
#include "device/processor.hpp"
#include "heddle/gemm.hpp"

namespace heddle::detail {

inline Plan with_more_scratch(Plan plan, std::size_t bytes) {
  plan.scratch_bytes += bytes;
  return plan;
}

/// A prepared problem: a short list of launches over one scratch layout. Any thread may run it.
class Executable {
 public:
  explicit Executable(Plan plan) : plan_(std::move(plan)) {}
  virtual ~Executable() = default;

  [[nodiscard]] const Plan& plan() const { return plan_; }
  /// Makes the plan say that its configuration came from the tuning store.
  void mark_tuned() { plan_.tuned = true; }
  /// `scratch` has the plan's size, aligned to kMemoryAlignment. The work may outlive this object.
  virtual void run(const Arguments& arguments, Queue& queue, std::byte* scratch) const = 0;

 private:
  Plan plan_;
};

/// One source of GEMM kernels for one device. Problems given to it are valid. Only `prepare` gets
/// an empty D, and only if there are reductions to write.
class GemmProvider {
 public:
  virtual ~GemmProvider() = default;
  /// Complete configurations, the best first. If there is none, the error says why.
  virtual std::vector<Knobs> candidates(const Request& request) = 0;
  /// Compiles and loads the first candidate.
  virtual std::unique_ptr<Executable> prepare(const Request& request) = 0;
};

}  // namespace heddle::detail
