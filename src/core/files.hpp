#pragma once

// What the kernel cache and the tuning store share.

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

namespace heddle::detail {

/// HEDDLE_CACHE_DIR, or else heddle/ in the user's cache folder. Empty if there is no home.
std::filesystem::path cache_folder();

/// A short text that stands for `bytes`, and can be a file's name.
std::string digest(std::string_view bytes);

/// Readers see the old file or the whole new one, whoever else writes it and whenever this process
/// is killed. The file, and the folders that are made for it, are private to the user.
std::error_code write_atomically(const std::filesystem::path& path, std::string_view bytes);

/// Makes the folder. If no file can be written there, the error says why, and starts with `what`.
void require_writable(const std::filesystem::path& folder, std::string_view what);

/// Keeps other processes and threads from work that one of them is enough for. The system drops it
/// when its owner dies. It never throws for the disk's sake, so the work must be safe without it.
class FileLock {
 public:
  /// Makes the file, and waits for its owner if it has one. If the lock cannot be had, or not
  /// within `patience`, it logs why and holds none.
  FileLock(std::filesystem::path path, std::chrono::duration<double> patience);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  /// Removes the file.
  ~FileLock();

  [[nodiscard]] bool held() const { return file_ >= 0; }

 private:
  std::error_code try_to_take();

  std::filesystem::path path_;
  int file_ = -1;
};

}  // namespace heddle::detail
