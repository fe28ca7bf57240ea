#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace heddle::detail::gpu {

/// Compiled kernels on disk, shared by the user's processes. It never throws for the disk's sake:
/// whatever goes wrong there costs only a compilation.
class DiskCache {
 public:
  static constexpr std::uintmax_t kDefaultLimit = std::uintmax_t{512} << 20;

  explicit DiskCache(std::filesystem::path folder, std::uintmax_t limit = kDefaultLimit)
      : folder_(std::move(folder)), limit_(limit) {}

  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  /// Drops the entries that were used longest ago, to stay within the limit.
  void store(std::string_view key, std::string_view binary) const;
  /// The entry, or else what `make` gives, which is stored. Of all that ask for one key at once,
  /// one makes it and the others wait, for a bounded time.
  [[nodiscard]] std::string find_or_make(std::string_view key,
                                         const std::function<std::string()>& make) const;

 private:
  void trim() const;

  std::filesystem::path folder_;
  std::uintmax_t limit_;
};

}  // namespace heddle::detail::gpu
