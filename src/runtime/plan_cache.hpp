#pragma once

#include <memory>
#include <shared_mutex>
#include <string_view>
#include <unordered_map>

#include "core/target.hpp"
#include "device/provider.hpp"

namespace heddle::detail {

/// The executables that have been prepared for one device. Any thread may use it.
class PlanCache {
 public:
  /// The name and the target must outlive it.
  PlanCache(std::string_view device_name, const Target& target)
      : device_name_(device_name), target_(target) {}

  /// Prepared on first use. No lock is held meanwhile, so a cold call delays no warm one.
  std::shared_ptr<const Executable> get(const Request& request, GemmProvider& provider);

 private:
  struct Hash {
    std::size_t operator()(const Request& request) const { return hash(request); }
  };

  std::string_view device_name_;
  const Target& target_;
  std::shared_mutex mutex_;
  std::unordered_map<Request, std::shared_ptr<const Executable>, Hash> plans_;
};

}  // namespace heddle::detail
