#pragma once

// What the kernel cache and the tuning store share.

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

}  // namespace heddle::detail
