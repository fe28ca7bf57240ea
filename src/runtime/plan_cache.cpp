#include "runtime/plan_cache.hpp"

#include <mutex>
#include <optional>

#include "core/error.hpp"
#include "core/log.hpp"
#include "runtime/tuning_store.hpp"

namespace heddle::detail {
namespace {

/// Past this the plans are dropped and made again, which is quick: their kernels stay loaded.
constexpr std::size_t kMaxPlans = 1 << 14;

/// The stored winner or, if there is none that can run this request, the planner's choice.
std::unique_ptr<Executable> prepare_best(GemmProvider& provider, const Request& request,
                                         const Target& target) {
  if (const std::optional<Request> tuned = TuningStore{target}.tuned(request)) {
    try {
      std::unique_ptr<Executable> winner = provider.prepare(*tuned);
      winner->mark_tuned();
      return winner;
    } catch (const Error& error) {
      log("the tuned configuration is not used: {}", error.what());
    }
  }
  return provider.prepare(request);
}

}  // namespace

std::shared_ptr<const Executable> PlanCache::get(const Request& request, GemmProvider& provider) {
  {
    const std::shared_lock lock{mutex_};
    if (const auto found = plans_.find(request); found != plans_.end()) return found->second;
  }
  std::shared_ptr<const Executable> fresh = prepare_best(provider, request, target_);
  const Plan& plan = fresh->plan();
  log("{} on {}: {} {}, {} bytes of scratch{}", text(request.problem), device_name_, plan.provider,
      plan.config.text(), plan.scratch_bytes, plan.tuned ? ", tuned" : "");

  const std::scoped_lock lock{mutex_};
  if (plans_.size() >= kMaxPlans) plans_.clear();
  return plans_.try_emplace(request, std::move(fresh)).first->second;
}

}  // namespace heddle::detail
