// An entry is named DIGEST-OF-KEY.kernel. It holds one line, "heddle-kernel 1 DIGEST-OF-KEY
// DIGEST-OF-BINARY", and then the binary.

#include "gpu/disk_cache.hpp"

#include <fmt/format.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <sstream>
#include <vector>

#include "core/log.hpp"

namespace heddle::detail::gpu {
namespace {

namespace fs = std::filesystem;

constexpr int kFormatVersion = 1;

std::string digest(std::string_view bytes) {
  return to_string(
      boost::uuids::name_generator_sha1{boost::uuids::ns::oid()}(bytes.data(), bytes.size()));
}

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

fs::path from_environment(const char* variable, const char* below) {
  const char* value = std::getenv(variable);
  return value == nullptr || *value == '\0' ? fs::path{} : fs::path{value} / below;
}

}  // namespace

fs::path DiskCache::default_folder() {
  for (const fs::path& folder :
       {from_environment("HEDDLE_CACHE_DIR", ""), from_environment("XDG_CACHE_HOME", "heddle"),
        from_environment("HOME", ".cache/heddle")}) {
    if (!folder.empty()) return folder;
  }
  return {};
}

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
  std::error_code error;
  if (fs::create_directories(folder_, error)) fs::permissions(folder_, fs::perms::owner_all, error);

  const std::string name = digest(key);
  const fs::path path = folder_ / (name + ".kernel");
  const std::string entry = fmt::format("{}\n{}", header(name, binary), binary);
  std::string temporary = path.string() + ".XXXXXX";
  const int file = mkstemp(temporary.data());
  if (file >= 0) {
    const bool whole = write(file, entry.data(), entry.size()) == std::ssize(entry);
    if (close(file) == 0 && whole && std::rename(temporary.c_str(), path.c_str()) == 0) {
      trim();
      return;
    }
    fs::remove(temporary, error);
  }
  log("the cache in {} cannot be written", folder_.string());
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
