// An entry is named DIGEST-OF-KEY.kernel. It holds one line, "heddle-kernel 1 DIGEST-OF-KEY
// DIGEST-OF-BINARY", and then the binary. Whoever is making it holds DIGEST-OF-KEY.kernel.lock.

#include "gpu/disk_cache.hpp"

#include <fmt/format.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <functional>
#include <sstream>
#include <vector>

#include "core/files.hpp"
#include "core/log.hpp"

namespace heddle::detail::gpu {
namespace {

namespace fs = std::filesystem;

constexpr int kFormatVersion = 1;
/// Ten times a long compilation, and half of the usual deadline for flags.
constexpr std::chrono::seconds kLongestWait{30};

std::string header(const std::string& name, std::string_view binary) {
  return fmt::format("heddle-kernel {} {} {}", kFormatVersion, name, digest(binary));
}

/// An entry is code that this process will run, so nobody else may have been able to write it.
bool is_trusted(const fs::path& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         (status.st_uid == geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// An entry, or what a killed writer left. The folder may hold other people's files too.
bool is_ours(const fs::path& path) {
  return fnmatch("*-*-*-*-????????????.kernel*", path.filename().c_str(), 0) == 0;
}

}  // namespace

std::optional<std::string> DiskCache::find(std::string_view key) const {
  const std::string name = digest(key);
  const fs::path path = folder_ / (name + ".kernel");
  if (folder_.empty() || !is_trusted(path)) return {};

  std::ifstream file{path, std::ios::binary};
  std::string first_line;
  std::ostringstream binary;
  std::getline(file, first_line);
  binary << file.rdbuf();
  if (first_line != header(name, binary.view())) {
    log("the cache entry {} is damaged or of another version", path.string());
    return {};
  }
  std::error_code read_only;
  fs::last_write_time(path, fs::file_time_type::clock::now(), read_only);
  return std::move(binary).str();
}

void DiskCache::store(std::string_view key, std::string_view binary) const {
  if (folder_.empty()) return;
  const std::string name = digest(key);
  const std::string entry = fmt::format("{}\n{}", header(name, binary), binary);
  if (const std::error_code error = write_atomically(folder_ / (name + ".kernel"), entry)) {
    log("the cache in {} cannot be written: {}", folder_.string(), error.message());
    return;
  }
  trim();
}

std::string DiskCache::find_or_make(std::string_view key,
                                    const std::function<std::string()>& make) const {
  if (folder_.empty()) return make();
  if (auto binary = find(key)) return std::move(*binary);
  const FileLock lock{folder_ / (digest(key) + ".kernel.lock"), kLongestWait};
  if (auto binary = find(key)) return std::move(*binary);
  std::string binary = make();
  store(key, binary);
  return binary;
}

void DiskCache::trim() const {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;  // Other processes add and remove entries meanwhile.
  for (fs::directory_iterator file{folder_, error}; file != fs::directory_iterator{};
       file.increment(error)) {
    if (!is_ours(file->path())) continue;
    Entry entry{file->last_write_time(error), file->file_size(error), file->path()};
    if (!error) entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, std::greater{}, &Entry::used);
  std::uintmax_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > limit_) fs::remove(entry.path, error);
  }
}

}  // namespace heddle::detail::gpu
