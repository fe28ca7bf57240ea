#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/problem.hpp"
#include "core/target.hpp"

namespace heddle::detail {

/// The configurations that won their races on one model of device. Each problem has a file of its
/// own, which is replaced whole, so no writer needs a lock or can lose another's work.
class TuningStore {
 public:
  /// The one in the cache's folder.
  explicit TuningStore(const Target& target);
  /// Those of every model with this architecture.
  static std::vector<TuningStore> all_for(const std::string& architecture);

  /// Empty if there is no cache.
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

  /// `request`, pinned to its winner, if it has one and leaves every choice to Heddle. A damaged
  /// entry is reported and set aside. It never throws for the disk's sake.
  [[nodiscard]] std::optional<Request> tuned(const Request& request) const;
  /// False, with a warning, if a later version's entry has the place. Throws if it cannot write.
  [[nodiscard]] bool keep(const Request& request, const Config& winner) const;

 private:
  explicit TuningStore(std::filesystem::path folder) : folder_(std::move(folder)) {}
  [[nodiscard]] std::filesystem::path path_of(const std::string& key) const;

  std::filesystem::path folder_;
};

}  // namespace heddle::detail
