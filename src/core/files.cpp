#include "core/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <cerrno>
#include <cstdlib>
#include <thread>
#include <utility>

#include "core/error.hpp"
#include "core/log.hpp"

namespace heddle::detail {
namespace {

constexpr std::errc kBusy = std::errc::operation_would_block;

namespace fs = std::filesystem;

fs::path from_environment(const char* variable, const char* below) {
  const char* value = std::getenv(variable);
  return value == nullptr || *value == '\0' ? fs::path{} : fs::path{value} / below;
}

std::error_code last_error() { return {errno, std::generic_category()}; }

std::error_code make_private_folders(const fs::path& folder) {
  fs::path partial;
  for (const fs::path& part : folder) {
    partial /= part;
    const bool exists = access(partial.c_str(), F_OK) == 0;
    if (!exists && mkdir(partial.c_str(), S_IRWXU) != 0 && errno != EEXIST) return last_error();
  }
  return {};
}

std::error_code write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written < 0) return last_error();
    bytes.remove_prefix(written);
  }
  return {};
}

bool is_at(int file, const fs::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file, &opened) == 0 && lstat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

}  // namespace

fs::path cache_folder() {
  for (const fs::path& folder :
       {from_environment("HEDDLE_CACHE_DIR", ""), from_environment("XDG_CACHE_HOME", "heddle"),
        from_environment("HOME", ".cache/heddle")}) {
    if (!folder.empty()) return folder;
  }
  return {};
}

std::string digest(std::string_view bytes) {
  return to_string(
      boost::uuids::name_generator_sha1{boost::uuids::ns::oid()}(bytes.data(), bytes.size()));
}

std::error_code write_atomically(const fs::path& path, std::string_view bytes) {
  if (const std::error_code error = make_private_folders(path.parent_path())) return error;
  std::string temporary = path.string() + ".XXXXXX";
  const int file = mkstemp(temporary.data());
  if (file < 0) return last_error();

  std::error_code error = write_all(file, bytes);
  if (close(file) != 0 && !error) error = last_error();
  if (!error) fs::rename(temporary, path, error);
  if (error) unlink(temporary.c_str());
  return error;
}

void require_writable(const fs::path& folder, std::string_view what) {
  if (folder.empty())
    fail(ErrorCode::unavailable, "{} has no folder: set HEDDLE_CACHE_DIR or HOME", what);
  const fs::path probe = folder / ".heddle-probe";
  if (const std::error_code error = write_atomically(probe, "\n")) {
    fail(ErrorCode::unavailable, "{} in {} cannot be written: {}; HEDDLE_CACHE_DIR moves it", what,
         folder.string(), error.message());
  }
  unlink(probe.c_str());
}

FileLock::FileLock(fs::path path, std::chrono::duration<double> patience) : path_(std::move(path)) {
  constexpr std::chrono::milliseconds kPause{10};
  const auto end = std::chrono::steady_clock::now() + patience;
  std::error_code error = try_to_take();
  if (error == kBusy) log("waiting up to {:g} s for the lock {}", patience.count(), path_.string());
  while (error == kBusy && std::chrono::steady_clock::now() < end) {
    std::this_thread::sleep_for(kPause);
    error = try_to_take();
  }
  if (error) {
    log("going on without the lock {}: {}", path_.string(),
        error == kBusy ? "its owner still holds it" : error.message());
  }
}

// In this order, so that whoever locks the old file next sees that it is gone.
FileLock::~FileLock() {
  if (!held()) return;
  unlink(path_.c_str());
  close(file_);
}

std::error_code FileLock::try_to_take() {
  if (const std::error_code error = make_private_folders(path_.parent_path())) return error;
  const int file =
      open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
  if (file < 0) return last_error();
  std::error_code error = flock(file, LOCK_EX | LOCK_NB) == 0 ? std::error_code{} : last_error();
  if (!error && !is_at(file, path_)) error = std::make_error_code(kBusy);
  if (error) {
    if (error != kBusy) unlink(path_.c_str());  // This file system has no locks.
    close(file);
  } else {
    file_ = file;
  }
  return error;
}

}  // namespace heddle::detail
